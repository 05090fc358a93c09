"""A GEMM without its data."""

from dataclasses import dataclass, replace
from typing import Self

import torch

from .layout import LINE, as_stored, is_transposed, row_alignment

DTYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.float32: "fp32"}
ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")


@dataclass(frozen=True)
class Problem:
    """C (M×N) = activation(A (M×K) @ B (K×N) + bias)."""

    m: int
    n: int
    k: int
    dtype: torch.dtype
    out_dtype: torch.dtype
    b_transposed: bool = False
    a_transposed: bool = False
    has_bias: bool = False
    activation: str | None = None
    keeps_preactivation: bool = False
    aligned_output: bool = False
    """C's rows start and end at multiples of 16 bytes. Set only for kernels that adapt to it."""
    alignments: tuple[int, int] = (LINE, LINE)
    """The `row_alignment` of A and of B as they are stored. It affects only speed."""

    @classmethod
    def of(cls, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None) -> Self:
        (m, k), out_dtype = a.shape, a.dtype if out is None else out.dtype
        layouts = is_transposed(b), is_transposed(a)
        alignments = row_alignment(as_stored(a)), row_alignment(as_stored(b))
        return cls(m, b.shape[1], k, a.dtype, out_dtype, *layouts, alignments=alignments)

    @property
    def row_lengths(self) -> tuple[int, int]:
        """Of A and of B as they are stored."""
        return self.m if self.a_transposed else self.k, self.k if self.b_transposed else self.n

    def form(self) -> Self:
        """Without all that a kernel takes as arguments."""
        return replace(self, m=0, n=0, k=0, alignments=(LINE, LINE))

    def constants(self) -> dict[str, object]:
        """What a kernel is compiled for, under the names that kernels use."""
        flags = (
            "a_transposed",
            "b_transposed",
            "has_bias",
            "keeps_preactivation",
            "aligned_output",
        )
        return {name.upper(): int(getattr(self, name)) for name in flags} | {
            "ACTIVATION": (self.activation or "none").upper()
        }

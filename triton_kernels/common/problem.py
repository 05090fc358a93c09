"""A GEMM without its data."""

from dataclasses import dataclass
from typing import Self

import torch

from .layout import is_transposed

DTYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.float32: "fp32"}


@dataclass(frozen=True)
class Problem:
    """C (M×N) = A (M×K) @ B (K×N)."""

    m: int
    n: int
    k: int
    dtype: torch.dtype
    out_dtype: torch.dtype
    b_transposed: bool

    @classmethod
    def of(cls, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None) -> Self:
        out_dtype = a.dtype if out is None else out.dtype
        return cls(a.shape[0], b.shape[1], a.shape[1], a.dtype, out_dtype, is_transposed(b))

"""Products in FP8, and the quantizing that makes their operands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import torch

from .operand import Operand, ceil_div
from .problem import Epilogue, Problem

Scheme = Literal["tensor", "row", "block"]
Block = tuple[int, int]
SCALE_BLOCK = 128
BLOCKS: dict[Scheme, tuple[Block, Block]] = {
    "tensor": ((-1, -1), (-1, -1)),
    "row": ((1, -1), (-1, 1)),
    "block": ((1, SCALE_BLOCK), (SCALE_BLOCK, SCALE_BLOCK)),
}
"""The elements of A, and of B, that share a scale. -1 is the whole extent."""


def shape_of_scales(shape: Sequence[int], block: Block) -> tuple[int, int]:
    down, across = (
        1 if x == -1 else ceil_div(size, x) for size, x in zip(shape, block, strict=True)
    )
    return down, across


@dataclass(frozen=True, kw_only=True)
class ScaledProduct(Problem):
    scheme: Scheme
    fast_accum: bool = False

    @classmethod
    def of_size(
        cls,
        shape: tuple[int, int, int],
        scheme: Scheme,
        fast_accum: bool = False,
        out_dtype: torch.dtype = torch.bfloat16,
    ) -> Self:
        """Of contiguous e4m3 matrices, as `x @ w.T`."""
        plain = Problem.dense(*shape, torch.float8_e4m3fn, out_dtype, "nt")
        scale_a, scale_b = (
            Operand.dense(
                f"scale_{x.name}", torch.float32, *shape_of_scales((x.rows, x.cols), block)
            )
            for x, block in zip(plain.inputs, BLOCKS[scheme], strict=True)
        )
        epilogue = Epilogue(scale_a=scale_a, scale_b=scale_b)
        return cls(plain.inputs, plain.c, epilogue, scheme=scheme, fast_accum=fast_accum)

    @property
    def kind(self) -> str:
        return f"{self.scheme}-wise scales" + ("" if self.promotes else " with fast_accum")

    @property
    def promotes(self) -> bool:
        """Each step's sums leave the tensor cores, to be added in fp32."""
        return self.scheme == "block" or not self.fast_accum

    def constants(self) -> dict[str, object]:
        scheme = {"ROW_WISE": int(self.scheme == "row"), "BLOCK_WISE": int(self.scheme == "block")}
        return super().constants() | scheme | {"PROMOTES": int(self.promotes)}


@dataclass(frozen=True, kw_only=True)
class Quantization(Problem):
    """C is the one input in FP8, after each block of it is divided by its scale."""

    scales: Operand
    block: Block
    """No larger than the input."""

    @classmethod
    def of(cls, x: Operand, block: Block, dtype: torch.dtype) -> Self:
        rows, cols = (
            size if side == -1 else min(side, size)
            for size, side in zip((x.rows, x.cols), block, strict=True)
        )
        grid = ceil_div(x.rows, rows), ceil_div(x.cols, cols)
        scales = Operand.dense("scale", torch.float32, *grid)
        return cls(
            (x,), Operand.dense("out", dtype, x.rows, x.cols), scales=scales, block=(rows, cols)
        )

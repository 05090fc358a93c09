"""The fused epilogue: what happens to the accumulators between the main loop and the store.

For a plain product all but the store compiles to nothing.
"""

from typing import NamedTuple, Self

import triton
import triton.language as tl

from ..core.plan import Plan
from ..include.matrix import Matrix, in_whole_vectors, load_at, store_at
from .activations import activate


class Epilogue(NamedTuple):
    """C as a `Matrix`, followed by the parts of the problem's epilogue."""

    data: tl.tensor
    rows: int
    cols: int
    row_stride: int
    col_stride: int
    bias: tl.tensor | None
    activation: tl.constexpr
    preactivation: tl.tensor | None
    up: tl.tensor | None
    residual: tl.tensor | None
    residual_stride: tl.tensor

    @classmethod
    def of(cls, plan: Plan) -> Self:
        fused, activation = plan.problem.epilogue, tl.constexpr(plan.constants()["ACTIVATION"])
        parts = fused.bias, activation, fused.preactivation, fused.up, fused.residual
        return cls(*Matrix.of(plan.problem.c), *parts, fused.residual and fused.residual.pitch)


def fused_matrices(plan: Plan) -> tuple[object, ...]:
    return *map(Matrix.of, plan.problem.inputs), Epilogue.of(plan)


@triton.jit
def finish(
    c: Epilogue,
    rows: tl.tensor,
    cols: tl.tensor,
    acc: tl.tensor,
    ALIGNED_OUTPUT: tl.constexpr = False,
) -> None:
    """`rows` and `cols` broadcast to the shape of `acc`."""
    if c.bias is not None:
        acc += bias_at(c, cols)
    if c.preactivation is not None:
        store_at(laid_out_like(c, c.preactivation, ALIGNED_OUTPUT), rows, cols, acc)
    acc = combine(c, rows, cols, activate(acc, c.activation))
    store_at(laid_out_like(c, c.data, ALIGNED_OUTPUT), rows, cols, acc)


@triton.jit
def combine(c: Epilogue, rows: tl.tensor, cols: tl.tensor, acc: tl.tensor) -> tl.tensor:
    """With the operands that have an element for each of C's."""
    if c.up is not None:
        acc *= load_at(laid_out_like(c, c.up, False), rows, cols).to(tl.float32)
    if c.residual is not None:
        residual = Matrix(c.residual, c.rows, c.cols, c.residual_stride, 1)
        acc += load_at(residual, rows, cols).to(tl.float32)
    return acc


@triton.jit
def bias_at(c: Epilogue, cols: tl.tensor) -> tl.tensor:
    """Under autocast it arrives in fp32, and is rounded here."""
    bias = tl.load(c.bias + cols, mask=cols < c.cols, other=0.0)
    return bias.to(c.data.dtype.element_ty).to(tl.float32)


@triton.jit
def laid_out_like(c: Epilogue, data: tl.tensor, ALIGNED_OUTPUT: tl.constexpr) -> Matrix:
    """With ALIGNED_OUTPUT, C's rows start and end at multiples of 16 bytes."""
    x = Matrix(data, c.rows, c.cols, c.row_stride, c.col_stride)
    return in_whole_vectors(x) if ALIGNED_OUTPUT else x

"""The fused epilogue: what happens to the accumulators between the main loop and the store.

For a plain product all but the store compiles to nothing.
"""

from typing import NamedTuple, Self

import triton
import triton.language as tl

from ..core.plan import Plan
from ..include.matrix import Matrix, in_whole_vectors, store_at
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

    @classmethod
    def of(cls, plan: Plan) -> Self:
        parts = vars(plan.problem.epilogue) | {
            "activation": tl.constexpr(plan.constants()["ACTIVATION"])
        }
        return cls(*Matrix.of(plan.problem.c), **parts)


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
    store_at(laid_out_like(c, c.data, ALIGNED_OUTPUT), rows, cols, activate(acc, c.activation))


@triton.jit
def bias_at(c: Epilogue, cols: tl.tensor) -> tl.tensor:
    return tl.load(c.bias + cols, mask=cols < c.cols, other=0.0).to(tl.float32)


@triton.jit
def laid_out_like(c: Epilogue, data: tl.tensor, ALIGNED_OUTPUT: tl.constexpr) -> Matrix:
    """With ALIGNED_OUTPUT, C's rows start and end at multiples of 16 bytes."""
    x = Matrix(data, c.rows, c.cols, c.row_stride, c.col_stride)
    return in_whole_vectors(x) if ALIGNED_OUTPUT else x

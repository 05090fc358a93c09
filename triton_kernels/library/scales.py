"""The scales and the bias of a product in FP8."""

from typing import NamedTuple, Self

import triton
import triton.language as tl

from ..core.plan import Plan
from ..core.problem import fp8
from ..include.matrix import Matrix

SCALE_BLOCK = tl.constexpr(fp8.SCALE_BLOCK)


class Scales(NamedTuple):
    """Triton 3.6 loses the types of a tuple that holds both tuples and tensors."""

    a: Matrix
    b: Matrix
    bias: Matrix | None

    @classmethod
    def of(cls, plan: Plan) -> Self:
        fused = plan.problem.epilogue
        assert fused.scale_a is not None
        assert fused.scale_b is not None
        return cls(
            Matrix.of(fused.scale_a),
            Matrix.of(fused.scale_b),
            Matrix.of(fused.bias) if fused.bias else None,
        )


@triton.jit
def place_in(scales: Matrix, row: tl.tensor, col: tl.tensor) -> tl.tensor:
    """Past an edge any scale will do."""
    row, col = tl.minimum(row, scales.rows - 1), tl.minimum(col, scales.cols - 1)
    down, across = tl.cast(row, tl.int64), tl.cast(col, tl.int64)
    return scales.data + down * scales.row_stride + across * scales.col_stride


@triton.jit
def load_factors(
    scales: Scales, c: Matrix, rows: tl.tensor, cols: tl.tensor, C: tl.constexpr
) -> tl.tuple:
    """The scales that hold for all of K."""
    if C.ROW_WISE:
        of_cols = tl.load(scales.b.data + cols, mask=cols < c.cols)
        return of_cols[None, :], tl.load(place_in(scales.a, rows, 0))[:, None]
    else:
        return (1.0 if C.BLOCK_WISE else tl.load(scales.a.data) * tl.load(scales.b.data),)


@triton.jit
def finish_scaled(
    acc: tl.tensor, factors: tl.tuple, scales: Scales, c: Matrix, cols: tl.tensor
) -> tl.tensor:
    for i in tl.static_range(len(factors)):
        acc *= factors[i]
    if scales.bias is not None:
        acc += tl.load(scales.bias.data + cols, mask=cols < c.cols).to(tl.float32)[None, :]
    return acc

"""What `linear` does to the sums before they are stored: add a bias, and apply an activation.

For a plain product all of it compiles to nothing.
"""

import math
from typing import NamedTuple, Self

import triton
import triton.language as tl

from .common.stage import Call
from .matrix import Matrix, in_whole_vectors, store_at

_LOG2_E = tl.constexpr(math.log2(math.e))
_IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


class Output(NamedTuple):
    """C as a `Matrix`, with what goes into it besides the product."""

    data: tl.tensor
    rows: int
    cols: int
    row_stride: int
    col_stride: int
    bias: tl.tensor | None
    activation: tl.constexpr
    preactivation: tl.tensor | None
    """For the activation's input, which the backward pass needs. It is laid out like C."""

    @classmethod
    def of(cls, call: Call) -> Self:
        activation = tl.constexpr(call.problem.constants()["ACTIVATION"])
        return cls(*Matrix.of(call.out), call.fusion.bias, activation, call.fusion.preactivation)


@triton.jit
def laid_out_like(c: Output, data: tl.tensor, ALIGNED_OUTPUT: tl.constexpr) -> Matrix:
    x = Matrix(data, c.rows, c.cols, c.row_stride, c.col_stride)
    return in_whole_vectors(x) if ALIGNED_OUTPUT else x


@triton.jit
def store_result(
    c: Output,
    rows: tl.tensor,
    cols: tl.tensor,
    sums: tl.tensor,
    ALIGNED_OUTPUT: tl.constexpr = False,
) -> None:
    """`rows` and `cols` broadcast to the shape of `sums`."""
    sums = add_bias(sums, c.bias, cols, c.cols)
    if c.preactivation is not None:
        store_at(laid_out_like(c, c.preactivation, ALIGNED_OUTPUT), rows, cols, sums)
    store_at(laid_out_like(c, c.data, ALIGNED_OUTPUT), rows, cols, activate(sums, c.activation))


@triton.jit
def add_bias(sums: tl.tensor, bias: tl.tensor, cols: tl.tensor, n: tl.tensor) -> tl.tensor:
    if bias is not None:
        sums += bias_at(bias, cols, n)
    return sums


@triton.jit
def bias_at(bias: tl.tensor, cols: tl.tensor, n: tl.tensor) -> tl.tensor:
    return tl.load(bias + cols, mask=cols < n, other=0.0).to(tl.float32)


@triton.jit
def activate(x: tl.tensor, ACTIVATION: tl.constexpr) -> tl.tensor:
    """As in torch, NaN stays NaN, and all but ReLU turn minus infinity into NaN."""
    if ACTIVATION == "RELU":
        x = tl.where(x < 0, 0.0, x)
    elif ACTIVATION == "GELU":
        x *= _normal_cdf(x)
    elif ACTIVATION == "GELU_TANH":  # (1 + tanh u) / 2 is sigmoid 2u
        x *= _reciprocal(1 + tl.exp2(x * (-1.59576912 * _LOG2_E - 0.07135482 * _LOG2_E * x * x)))
    elif ACTIVATION == "SILU":
        x *= _reciprocal(1 + tl.exp2(-_LOG2_E * x))
    return x


@triton.jit
def _normal_cdf(x: tl.tensor) -> tl.tensor:
    """Abramowitz and Stegun's formula 26.2.17. It errs by about an ulp of 1, as 1 + erf would, and
    has half the instructions.
    """
    t = _reciprocal(1 + 0.2316419 * tl.abs(x))
    series = -0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))
    tail = 0.39894228 * tl.exp2(-0.5 * _LOG2_E * x * x) * t * (0.31938153 + t * series)
    return tl.where(x < 0, tail, 1 - tail)


@triton.jit
def _reciprocal(x: tl.tensor) -> tl.tensor:
    """One instruction, good to an ulp. A division would also scale its operands."""
    if _IS_INTERPRETED:
        return 1 / x
    else:
        return tl.inline_asm_elementwise(
            "rcp.approx.ftz.f32 $0, $1;", "=f,f", [x], x.dtype, True, 1
        )

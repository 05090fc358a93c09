"""The activations, for Triton's kernels, and their derivatives, for both back ends."""

import math
from typing import Any

import torch
import triton
import triton.language as tl

from ..core.select.library import Derivative

_LOG2_E = tl.constexpr(math.log2(math.e))
_IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
_aten = torch.ops.aten


def _through_silu(grad: torch.Tensor, x: torch.Tensor) -> Any:
    if torch.is_grad_enabled():  # silu_backward has no derivative
        return grad * x.sigmoid() * (1 + x * (-x).sigmoid())
    return _aten.silu_backward(grad, x)


ACTIVATIONS = {
    "relu": Derivative(lambda grad, y: _aten.threshold_backward(grad, y, 0), takes_result=True),
    "gelu": Derivative(_aten.gelu_backward),
    "gelu_tanh": Derivative(lambda grad, x: _aten.gelu_backward(grad, x, approximate="tanh")),
    "silu": Derivative(_through_silu),
}


@triton.jit
def activate(x: tl.tensor, NAME: tl.constexpr) -> tl.tensor:
    """As in torch, NaN stays NaN, and all but ReLU turn minus infinity into NaN."""
    if NAME == "relu":
        x = tl.where(x < 0, 0.0, x)
    elif NAME == "gelu":
        x *= _normal_cdf(x)
    elif NAME == "gelu_tanh":  # (1 + tanh u) / 2 is sigmoid 2u
        x *= _reciprocal(1 + tl.exp2(x * (-1.59576912 * _LOG2_E - 0.07135482 * _LOG2_E * x * x)))
    elif NAME == "silu":
        x *= _reciprocal(1 + tl.exp2(-_LOG2_E * x))
    else:
        tl.static_assert(NAME == "identity", "`activate` has no branch for this activation")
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

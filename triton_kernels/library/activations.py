"""The activations and their derivatives: for Triton's kernels, and in torch for both back ends."""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn import functional

from ..core.select.library import Activation

_LOG2_E = tl.constexpr(math.log2(math.e))
_IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
_aten = torch.ops.aten


def _through_silu(grad: torch.Tensor, x: torch.Tensor) -> Any:
    if torch.is_grad_enabled():  # silu_backward has no derivative
        return grad * x.sigmoid() * (1 + x * (-x).sigmoid())
    return _aten.silu_backward(grad, x)


ACTIVATIONS = {
    "relu": Activation(
        torch.relu, lambda grad, y: _aten.threshold_backward(grad, y, 0), takes_result=True
    ),
    "gelu": Activation(functional.gelu, _aten.gelu_backward),
    "gelu_tanh": Activation(
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda grad, x: _aten.gelu_backward(grad, x, approximate="tanh"),
    ),
    "silu": Activation(functional.silu, _through_silu),
}


@triton.jit
def activate(x: tl.tensor, NAME: tl.constexpr) -> tl.tensor:
    """As in torch, NaN stays NaN, and all but ReLU turn minus infinity into NaN."""
    if NAME == "relu":
        x = tl.where(x < 0, 0.0, x)
    elif NAME == "gelu":
        x *= _normal_cdf(x)
    elif NAME == "gelu_tanh":
        x *= _tanh_cdf(x)
    elif NAME == "silu":
        x *= _sigmoid(x)
    else:
        tl.static_assert(NAME == "identity", "`activate` has no branch for this activation")
    return x


@triton.jit
def backward(grad: tl.tensor, x: tl.tensor, NAME: tl.constexpr) -> tl.tensor:
    """What it makes of a gradient that passes through it at `x`. Products are ordered so that a
    slope of zero meets no overflow.
    """
    if NAME == "relu":
        grad = tl.where(x <= 0, 0.0, grad)
    elif NAME == "gelu":
        grad *= _normal_cdf(x) + 0.39894228 * tl.exp2(-0.5 * _LOG2_E * x * x) * x
    elif NAME == "gelu_tanh":
        s = _tanh_cdf(x)
        bell = s * (1 - s) * x
        grad *= s + 1.59576912 * bell + 3 * 0.07135482 * (bell * x) * x
    elif NAME == "silu":
        s = _sigmoid(x)
        grad *= s + s * (1 - s) * x
    else:
        tl.static_assert(NAME == "identity", "`backward` has no branch for this activation")
    return grad


@triton.jit
def _sigmoid(x: tl.tensor) -> tl.tensor:
    return _reciprocal(1 + tl.exp2(-_LOG2_E * x))


@triton.jit
def _tanh_cdf(x: tl.tensor) -> tl.tensor:
    """(1 + tanh u) / 2 is sigmoid 2u, which needs no subtraction."""
    return _reciprocal(1 + tl.exp2(x * (-1.59576912 * _LOG2_E - 0.07135482 * _LOG2_E * x * x)))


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

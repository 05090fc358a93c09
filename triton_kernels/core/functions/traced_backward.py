"""The gradients of a product, in operators that can be traced, transformed and differentiated."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..problem import LINE, VECTOR_BYTES
from .modes import needs_pieces
from .recording import Layer, Like, Saved, Wanted


def traced_backward(
    layer: Layer, wanted: Wanted, saved: Saved, grad: Any, of_preactivation: Any, of_up: Any
) -> tuple[Tensor | None, ...]:
    """Those of x, of the two weights and of the bias."""
    api, of_bias = layer.api, None
    if grad is not None and layer.activation:
        activation = api.library.activations[layer.activation]
        if saved.up is not None:
            of_up = _plus(of_up, grad * activation.function(saved.slope_from))
            grad = activation.derivative(grad * saved.up, saved.slope_from)
        elif wanted.bias and of_preactivation is None and _may_fuse(grad):
            arguments = grad, saved.slope_from, layer.activation, wanted.bias
            grad, of_bias = api.through_activation_op.operator(*arguments)
        else:
            grad = activation.derivative(grad, saved.slope_from)
    grad = _plus(of_preactivation, grad)
    if wanted.bias and of_bias is None and grad is not None:
        of_bias = _as_rows(grad).sum(0, dtype=wanted.bias)

    of_x, of_weights = None, []
    for through, weight, like in (
        (grad, saved.weight, wanted.weight),
        (of_up, saved.up_weight, wanted.up_weight),
    ):
        if through is not None:
            through = _aligned(through.to(wanted.dtype))
            if weight is not None:
                of_x = _of_x(layer, through, weight, of_x)
        of_weights.append(
            _of_weight(layer, through, saved.x, like) if like and through is not None else None
        )
    return of_x, *of_weights, of_bias


def _of_x(layer: Layer, grad: Tensor, weight: Tensor, so_far: Tensor | None) -> Any:
    b = weight if layer.flips_weights else weight.T
    if so_far is None:
        return layer.api.matmul_op.operator(grad, b, None, layer.precision)
    if needs_pieces(grad):
        return so_far + _of_x(layer, grad, weight, None)
    return layer.api.linear_op.operator(grad, b.T, None, None, False, so_far, layer.precision)[0]


def _of_weight(layer: Layer, grad: Tensor, x: Tensor, like: Like) -> Any:
    left, right = map(_as_rows, (grad, x) if like.k_major else (x, grad))
    result = layer.api.matmul_op.operator(left.T, right, like.dtype, layer.precision)
    return result if like.k_major == layer.flips_weights else result.T


def _may_fuse(grad: Tensor) -> bool:
    is_whole_lines = _excess(grad, LINE) == 0
    return is_whole_lines and not torch.is_grad_enabled() and not needs_pieces(grad)


def _aligned(grad: Tensor) -> Tensor:
    """Otherwise each product would copy it. Inductor fuses this into what computes it."""
    if grad.itemsize > 2 or not _excess(grad, VECTOR_BYTES) or needs_pieces(grad):
        return grad
    n = grad.shape[-1]
    return functional.pad(grad, (0, -n % (LINE // grad.itemsize))).narrow(-1, 0, n)


def _excess(x: Tensor, unit: int) -> int | None:
    """The bytes of a row beyond whole units. None if its length is symbolic."""
    n = x.shape[-1]
    return n * x.itemsize % unit if isinstance(n, int) else None


def _plus(x: Tensor | None, y: Tensor | None) -> Any:
    return y if x is None else x if y is None else x + y


def _as_rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])

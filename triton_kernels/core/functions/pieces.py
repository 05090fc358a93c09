"""A layer and its gradients, put together from `matmul` and torch's operations.

These can be differentiated again, transformed by `torch.func`, and sharded.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .modes import is_distributed
from .recording import Saved, Wanted


def linear_in_pieces(
    api: Any, x: Tensor, weight: Tensor, bias: Any, activation: Any, residual: Any, precision: str
) -> Tensor:
    """It still rounds once, except for DTensors, whose partial sums would be twice the size."""
    is_fused = not (bias is None and activation is None and residual is None)
    dtype = torch.float32 if is_fused and not is_distributed(x) else None
    y: Tensor = api.matmul(x, weight.T, out_dtype=dtype, precision=precision)
    y = y if bias is None else y + bias.to(x.dtype)
    y = y if activation is None else api.library.activations[activation].function(y)
    return (y if residual is None else y + residual).to(x.dtype)


def backward_in_pieces(
    api: Any, wanted: Wanted, saved: Saved, grad: Any, of_preactivation: Any, of_up: Any
) -> tuple[Tensor | None, ...]:
    """The gradients of x, of the two weights and of the bias. Any incoming one may be None."""
    if grad is not None and wanted.activation:
        activation = api.library.activations[wanted.activation]
        if saved.up is not None:
            of_up = _plus(of_up, grad * activation.function(saved.slope_from))
            grad = grad * saved.up
        grad = activation.derivative(grad, saved.slope_from)
    grad = _plus(of_preactivation, grad)

    multiply, of_x = api.matmul_op.operator, None
    of_weights: list[Tensor | None] = []
    for through, weight, dtype, is_k_major in (
        (grad, saved.weight, wanted.weight, wanted.weight_is_k_major),
        (of_up, saved.up_weight, wanted.up_weight, wanted.up_weight_is_k_major),
    ):
        if through is not None and weight is not None:
            b = weight if wanted.flips_weights else weight.T
            of_x = _plus(of_x, multiply(through, b, None, wanted.precision))
        if through is None or not dtype:
            of_weights.append(None)
            continue
        left, right = map(_as_rows, (through, saved.x) if is_k_major else (saved.x, through))
        product = multiply(left.T, right, dtype, wanted.precision)
        of_weights.append(product if is_k_major == wanted.flips_weights else product.T)
    sums = wanted.bias and grad is not None
    return of_x, *of_weights, _as_rows(grad).sum(0, dtype=wanted.bias) if sums else None


def _plus(x: Tensor | None, y: Tensor | None) -> Any:
    return y if x is None else x if y is None else x + y


def _as_rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])

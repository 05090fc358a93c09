"""The backward passes. They are differentiable themselves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

Multiply = Callable[[torch.Tensor, torch.Tensor, str], torch.Tensor]
Gradients = tuple[torch.Tensor | None, ...]


def needs_preactivation(activation: str | None) -> bool:
    """ReLU's derivative can be read from its result."""
    return activation not in (None, "relu")


@dataclass(frozen=True)
class MatmulGradient:
    multiply: Multiply

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        a, b, _, ctx.precision = inputs
        ctx.dtype, ctx.b_transposed = a.dtype, b.stride(0) == 1
        ctx.save_for_backward(*_needed_factors(ctx, a, b))

    def backward(self, ctx: Any, grad: torch.Tensor) -> Gradients:
        a, b = ctx.saved_tensors
        return *_of_factors(self.multiply, ctx, a, b, grad.to(ctx.dtype)), None, None


@dataclass(frozen=True)
class LinearGradient:
    multiply: Multiply

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        x, weight, _, ctx.activation, keeps_preactivation = inputs
        result, preactivation = output
        if needs_preactivation(ctx.activation) and not keeps_preactivation:
            raise ValueError(f"the gradient of {ctx.activation} needs keeps_preactivation")
        if not keeps_preactivation:
            ctx.mark_non_differentiable(preactivation)
        ctx.set_materialize_grads(False)
        ctx.precision, ctx.b_transposed = "ieee", weight.stride(1) == 1
        slope_from = result if ctx.activation == "relu" else preactivation
        ctx.save_for_backward(*_needed_factors(ctx, x, weight), slope_from)

    def backward(
        self, ctx: Any, of_result: torch.Tensor | None, of_preactivation: torch.Tensor | None
    ) -> Gradients:
        x, weight, slope_from = ctx.saved_tensors
        # Only a second derivative, or a compiler's zeros, reach the preactivation by themselves.
        grad = of_preactivation if needs_preactivation(ctx.activation) else None
        if of_result is not None:
            through = _through_activation(ctx.activation, of_result, slope_from)
            grad = through if grad is None else through + grad
        if grad is None:
            return (None,) * 5

        of_x, of_b = _of_factors(self.multiply, ctx, x, None if weight is None else weight.T, grad)
        of_bias = _rows(grad).sum(0, dtype=grad.dtype) if ctx.needs_input_grad[2] else None
        return of_x, None if of_b is None else of_b.T, of_bias, None, None


def _needed_factors(ctx: Any, a: torch.Tensor, b: torch.Tensor) -> Gradients:
    """Each is needed only for the other's gradient, so a frozen weight keeps no input alive."""
    return a if ctx.needs_input_grad[1] else None, b if ctx.needs_input_grad[0] else None


def _of_factors(
    multiply: Multiply, ctx: Any, a: torch.Tensor | None, b: torch.Tensor | None, grad: torch.Tensor
) -> Gradients:
    of_a = None if b is None else multiply(grad, b.T, ctx.precision)
    if a is None:
        return of_a, None
    if ctx.b_transposed:  # laid out like b, or torch would copy it
        return of_a, multiply(_rows(grad).T, _rows(a), ctx.precision).T
    return of_a, multiply(_rows(a).T, _rows(grad), ctx.precision)


def _through_activation(activation: str | None, grad: torch.Tensor, x: torch.Tensor) -> Any:
    aten = torch.ops.aten
    if activation == "relu":
        return aten.threshold_backward(grad, x, 0)
    if activation in ("gelu", "gelu_tanh"):
        return aten.gelu_backward(grad, x, approximate="none" if activation == "gelu" else "tanh")
    if activation == "silu" and torch.is_grad_enabled():  # silu_backward has no derivative
        return grad * x.sigmoid() * (1 + x * (-x).sigmoid())
    return aten.silu_backward(grad, x) if activation == "silu" else grad


def _rows(x: torch.Tensor) -> torch.Tensor:
    return x if x.ndim == 2 else x.unsqueeze(0).flatten(0, -2)

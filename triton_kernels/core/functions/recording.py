"""A product as a node of autograd's graph: what it keeps, and who computes its derivatives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .modes import plain_form


class Layer(NamedTuple):
    """activation(x @ weight + bias) * (x @ up_weight) + residual, or as much of it as is given."""

    api: Any
    precision: str
    activation: str | None = None
    flips_weights: bool = True
    """They are given as (N, K)."""
    out_dtype: torch.dtype | None = None


class Like(NamedTuple):
    """What a weight's gradient must be like, or torch would copy it."""

    dtype: torch.dtype
    k_major: bool


class Saved(NamedTuple):
    """Each factor is needed only for the other's gradient: a frozen weight keeps no input alive."""

    x: Any
    weight: Any
    up_weight: Any
    slope_from: Any
    """The preactivation, or the result if that tells the activation's slope."""
    up: Any


class Wanted(NamedTuple):
    """The gradients to compute. That of x is wanted if the weights were saved."""

    dtype: torch.dtype
    """Of the factors."""
    weight: Like | None
    up_weight: Like | None
    bias: torch.dtype | None


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, x: Tensor, *others: Any) -> Any:
        layer, compute, weight, up_weight = call
        outputs = compute()
        _, of_x, of_weight, of_up_weight, of_bias, _ = ctx.needs_input_grad
        k = 1 if layer.flips_weights else 0
        ctx.layer = layer
        ctx.wanted = Wanted(
            x.dtype,
            Like(others[0].dtype, bool(weight.stride(k) == 1)) if of_weight else None,
            Like(others[1].dtype, bool(up_weight.stride(k) == 1)) if of_up_weight else None,
            others[2].dtype if of_bias else None,
        )
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(
            x if of_weight or of_up_weight else None,
            weight if of_x else None,
            up_weight if of_x else None,
            outputs[:2][-1] if layer.activation else None,
            outputs[2] if len(outputs) == 3 else None,
        )
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(x, weight)
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Any, of_preactivation: Any = None, of_up: Any = None) -> Any:
        layer, saved = ctx.layer, ctx.saved_tensors
        # Only a second derivative reaches what was kept.
        is_first = of_preactivation is None and of_up is None and not torch.is_grad_enabled()
        if is_first and grad is not None and (form := plain_form(grad, *saved)):
            gradients = layer.api.backward.compute(form, layer, ctx.wanted, grad, *saved)
        else:
            incoming = grad, of_preactivation, of_up
            gradients = layer.api.traced_backward(layer, ctx.wanted, Saved(*saved), *incoming)
        return None, *gradients, grad if ctx.needs_input_grad[5] else None

    @staticmethod
    def jvp(ctx: Any, _: None, of_x: Any, of_weight: Any, *others: Any) -> Any:
        layer = ctx.layer
        if layer.flips_weights:
            raise NotImplementedError("of the operators, only matmul has forward-mode autograd")
        with forward_ad._set_fwd_grad_enabled(True):  # for an outer `jvp`
            x, weight = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            first, *second = (
                layer.api.matmul_op.operator(a, b, layer.out_dtype, layer.precision)
                for a, b in ((of_x, weight), (x, of_weight))
                if a is not None and b is not None
            )
            return (first + second[0] if second else first,)


record: Callable[..., tuple[Tensor, ...]] = super(torch.autograd.Function, _Product).apply
"""Of (layer, compute, weight, up_weight), and then what gets the gradients: x, weight, up_weight,
bias and residual. There, a weight may be the fp32 one that was cast. `compute()` returns the
result, and then the preactivation and `up` if it keeps them.

This is `apply` without its Python wrapper, which costs the host as much as a launch.
"""

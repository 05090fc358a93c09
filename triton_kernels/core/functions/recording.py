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


class Saved(NamedTuple):
    """Each factor is needed only for the other's gradient: a frozen weight keeps no input alive."""

    x: Any
    weight: Any
    up_weight: Any
    slope_from: Any
    """The preactivation, or the result if that tells the activation's slope."""
    up: Any


class Wanted(NamedTuple):
    """What a backward pass is to compute. A gradient's type is None if it is not wanted."""

    precision: str
    activation: str | None
    flips_weights: bool
    x: torch.dtype | None
    weight: torch.dtype | None
    up_weight: torch.dtype | None
    bias: torch.dtype | None
    weight_is_k_major: bool
    """This and the next: a gradient must be laid out like its weight, or torch would copy it."""
    up_weight_is_k_major: bool


class _Product(torch.autograd.function._SingleLevelFunction):
    """Like an operator written in C++, it handles one level of `torch.func`, and leaves the others
    to the dispatcher. Its `apply` also lacks a Python wrapper that costs as much as a launch.
    """

    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)

    @staticmethod
    def forward(ctx: Any, call: Any, *inputs: Any) -> Any:
        layer, compute, x, weight, up_weight = call
        outputs = compute()
        _, of_x, of_weight, of_up_weight, of_bias, _ = ctx.needs_input_grad
        k = 1 if layer.flips_weights else 0
        ctx.layer, ctx.dtype = layer, x.dtype
        ctx.wanted = (  # a plain tuple is made in a third of the time
            *layer[1:4],
            inputs[0].dtype if of_x else None,
            inputs[1].dtype if of_weight else None,
            inputs[2].dtype if of_up_weight else None,
            inputs[3].dtype if of_bias else None,
            bool(of_weight and weight.stride(k) == 1),
            bool(of_up_weight and up_weight.stride(k) == 1),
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
        if layer.out_dtype and grad is not None:
            grad = grad.to(ctx.dtype)
        # Only a second derivative reaches what was kept.
        is_first = of_preactivation is None and of_up is None and not torch.is_grad_enabled()
        if not is_first or grad is None:
            incoming = grad, of_preactivation, of_up
            gradients = layer.api.backward_in_pieces(Wanted(*ctx.wanted), Saved(*saved), *incoming)
        elif form := plain_form(grad, *saved):
            gradients = layer.api.gradients_op.run(form, ctx.wanted, grad, *saved)
        else:
            gradients = layer.api.gradients_op.traced(Wanted(*ctx.wanted), Saved(*saved), grad)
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


record: Callable[..., tuple[Tensor, ...]] = _Product.apply  # type: ignore[attr-defined]
"""Takes (layer, compute, x, weight, up_weight), and then what gets the gradients: x, weight,
up_weight, bias and residual. Those may be the fp32 tensors that were cast. `compute()` returns the
result, and then the preactivation and `up` if it keeps them.
"""

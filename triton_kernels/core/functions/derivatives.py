"""Nodes of autograd's graph for the operations that are not layers."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad


class Bilinear(NamedTuple):
    """A product and its gradients, all by operators that can be differentiated again. Each function
    also takes any further tensors, such as offsets.
    """

    product: Callable[..., Tensor]
    of_a: Callable[..., Tensor]
    """Of the incoming gradient and b."""
    of_b: Callable[..., Tensor]
    """Of a and the incoming gradient."""

    def record(
        self, compute: Callable[[], Tensor], a: Tensor, b: Tensor, *others: Tensor
    ) -> Tensor:
        function: Any = _Bilinear
        result: Tensor = function.apply((self, compute), a, b, *others)
        return result


class _Bilinear(torch.autograd.function._SingleLevelFunction):
    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)

    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: Any) -> Any:
        (ctx.rule, compute), (a, b, *others) = call, tensors
        _, of_a, of_b, *_ = ctx.needs_input_grad
        ctx.dtype = a.dtype
        ctx.save_for_backward(a if of_b else None, b if of_a else None, *others)
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(*tensors)
        return compute()

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        """autograd itself sums over the dimensions in which a factor was broadcast."""
        (a, b, *others), grad = ctx.saved_tensors, grads[0].to(ctx.dtype)
        of_a = None if b is None else ctx.rule.of_a(grad, b, *others)
        of_b = None if a is None else ctx.rule.of_b(a, grad, *others)
        return None, of_a, of_b, *[None] * len(others)

    @staticmethod
    def jvp(ctx: Any, _: None, of_a: Any, of_b: Any, *__: Any) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):  # for an outer `jvp`
            a, b, *others = (forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors)
            return ctx.rule.product(of_a, b, *others) + ctx.rule.product(a, of_b, *others)


def without_derivative(name: str, compute: Callable[..., Any], *arguments: Any) -> Any:
    """The results raise if a gradient ever reaches them, where detached ones would lose it."""
    function: Any = _NoDerivative
    return function.apply((name, compute), *arguments)


class _NoDerivative(torch.autograd.function._SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, call: Any, *arguments: Any) -> Any:
        ctx.function_name, compute = call
        return compute(*arguments)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> NoReturn:
        raise NotImplementedError(
            f"{ctx.function_name} has no autograd: use torch.no_grad(), or detach its inputs"
        )

    jvp = backward

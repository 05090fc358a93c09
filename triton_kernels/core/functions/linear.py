"""`linear`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..checks.arguments import device_for, refuse_if, require_tensors, why_malformed_linear
from ..problem import Epilogue, Operand
from ..select.library import Library
from .forms import PerForm
from .matmul import Gradients, Matmul, as_rows, needed_factors, product_of
from .modes import autocast, is_plain, why_no_derivative
from .operators import Operators


class Derivative(NamedTuple):
    """Of an activation."""

    apply: Callable[[Tensor, Tensor], Any]
    """To the incoming gradient and the preactivation."""
    takes_result: bool = False
    """In place of the preactivation, which then need not be kept."""


class Linear:
    def __init__(
        self,
        library: Library,
        operators: Operators,
        matmul: Matmul,
        activations: Mapping[str, Derivative],
    ) -> None:
        self._library, self._matmul, self._activations = library, matmul, activations
        self.eager = PerForm(self._prepare)
        self.operator = operators.define(
            "linear(Tensor x, Tensor weight, Tensor? bias, str? activation, "
            "bool keeps_preactivation) -> (Tensor, Tensor)",
            self._compute,
            _allocate,
            self._backward,
            self._save,
        )

    def __call__(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None
    ) -> Any:
        if torch.is_autocast_enabled("cuda"):
            x, weight, bias = autocast(x), autocast(weight), autocast(bias)
        if is_plain(x, weight, bias):
            return self.eager((x, weight, bias, None), activation, False)[0]
        self._check(x, weight, bias, activation)
        refuse_if(why_no_derivative(None, x, weight, bias))
        keeps = torch.is_grad_enabled() and self._needs_preactivation(activation)
        return self.operator(x, weight, bias, activation, keeps)[0]

    def _check(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None
    ) -> None:
        require_tensors(x=x, weight=weight, bias=bias)
        refuse_if(why_malformed_linear(x, weight, bias, activation, self._activations))

    def _needs_preactivation(self, activation: str | None) -> bool:
        return activation is not None and not self._activations[activation].takes_result

    def _prepare(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        out: Tensor | None,
        activation: str | None,
        keeps: bool,
    ) -> Callable[..., tuple[Tensor, Tensor | None]]:
        """`out` is for the benchmark, and is not checked: it must be like a new tensor."""
        self._check(x, weight, bias, activation)
        device = device_for((x, weight) if bias is None else (x, weight, bias), None)
        (n, k), launch = weight.shape, None
        shape = (*x.shape[:-1], n)
        if k == 0:
            x, weight = _one_zero_term(x), _one_zero_term(weight)
        if x.numel() and n:
            problem = product_of(x, weight.T, None)
            epilogue = Epilogue(
                bias=None if bias is None else Operand.of("bias", bias.expand(1, n)),
                activation=activation,
                preactivation=problem.c._replace(name="preactivation") if keeps else None,
            )
            launch = self._library.select(replace(problem, epilogue=epilogue), device).launch(
                x.device
            )

        def run(
            x: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor | None
        ) -> tuple[Tensor, Tensor | None]:
            if out is None:
                out = x.new_empty(*shape)
            preactivation = torch.empty_like(out) if keeps else None
            if k == 0:
                x, weight = _one_zero_term(x), _one_zero_term(weight)
            if launch:
                launch(a=x, b=weight.t(), out=out, bias=bias, preactivation=preactivation)
            return out, preactivation

        return run

    def _compute(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, *options: object
    ) -> tuple[Tensor, Tensor]:
        result, preactivation = self.eager((x, weight, bias, None), *options)
        return result, result.new_empty(0) if preactivation is None else preactivation

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        x, weight, _, ctx.activation, keeps = inputs
        result, preactivation = output
        ctx.uses_preactivation = self._needs_preactivation(ctx.activation)
        if ctx.uses_preactivation and not keeps:
            raise ValueError(f"the gradient of {ctx.activation} needs keeps_preactivation")
        if not keeps:
            ctx.mark_non_differentiable(preactivation)
        ctx.set_materialize_grads(False)
        ctx.precision, ctx.b_transposed = "ieee", weight.stride(1) == 1
        slope_from = result if ctx.activation and not ctx.uses_preactivation else preactivation
        ctx.save_for_backward(*needed_factors(ctx, x, weight), slope_from)

    def _backward(
        self, ctx: Any, of_result: Tensor | None, of_preactivation: Tensor | None
    ) -> Gradients:
        x, weight, slope_from = ctx.saved_tensors
        # Only a second derivative, or a compiler's zeros, reach the preactivation by themselves.
        grad = of_preactivation if ctx.uses_preactivation else None
        if of_result is not None:
            if ctx.activation:
                of_result = self._activations[ctx.activation].apply(of_result, slope_from)
            grad = of_result if grad is None else of_result + grad
        if grad is None:
            return (None,) * 5

        of_x, of_b = self._matmul.factor_gradients(
            ctx, x, None if weight is None else weight.T, grad
        )
        of_bias = as_rows(grad).sum(0, dtype=grad.dtype) if ctx.needs_input_grad[2] else None
        return of_x, None if of_b is None else of_b.T, of_bias, None, None


def _allocate(
    x: Tensor, weight: Tensor, bias: object, activation: object, keeps: bool
) -> tuple[Tensor, Tensor]:
    shape = (*x.shape[:-1], weight.shape[0])
    return x.new_empty(shape), x.new_empty(shape if keeps else (0,))


def _one_zero_term(x: Tensor) -> Tensor:
    """With K = 0 there is still an epilogue to apply, and kernels need a step."""
    return x.new_zeros(*x.shape[:-1], 1)

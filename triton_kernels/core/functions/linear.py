"""`linear`."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..checks.arguments import check_linear, device_for
from ..problem import Epilogue, Operand
from .matmul import Gradients, as_rows, needed_factors, product_of
from .modes import autocast, check_derivative, is_plain
from .operation import Operation, Run, form_of


class Linear(Operation):
    schema = (
        "linear(Tensor x, Tensor weight, Tensor? bias, str? activation, "
        "bool keeps_preactivation) -> (Tensor, Tensor)"
    )

    def linear(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        activation: str | None = None,
    ) -> Tensor:
        """`activation(x @ weight.T + bias)`, with bias and activation fused into the epilogue.

        `x` is (..., K), `weight` (N, K) and `bias` (N,). `activation` is None or a name such as
        "gelu". docs/api.md lists them.
        """
        if torch.is_autocast_enabled("cuda"):
            x, weight, bias = autocast(x), autocast(weight), autocast(bias)
        if is_plain(x, weight, bias):
            return self.prepared_for(x, weight, bias, activation, False)(x, weight, bias)
        check_linear(x, weight, bias)
        check_derivative(None, x, weight, bias)
        keeps = self._needs_preactivation(activation) and torch.is_grad_enabled()
        result: Tensor = self.operator(x, weight, bias, activation, keeps)[0]
        return result

    def prepared_for(self, x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Run:
        form = form_of(x), form_of(weight), form_of(bias), options
        return self.prepared.by_form.get(form) or self.remember(form, x, weight, bias, *options)

    def compute(self, x: Tensor, weight: Tensor, bias: Any, activation: Any, keeps: bool) -> Any:
        run = self.prepared_for(x, weight, bias, activation, keeps)
        out, preactivation = self.allocate(x, weight, bias, activation, keeps)
        return run(x, weight, bias, out, preactivation), preactivation

    def allocate(self, x: Tensor, weight: Tensor, bias: Any, activation: Any, keeps: bool) -> Any:
        shape = (*x.shape[:-1], weight.shape[0])
        return x.new_empty(*shape), x.new_empty(*shape if keeps else (0,))

    def prepare(self, x: Tensor, weight: Tensor, bias: Any, activation: Any, keeps: bool) -> Run:
        check_linear(x, weight, bias)
        self._needs_preactivation(activation)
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
            problem = replace(problem, epilogue=epilogue)
            with torch.cuda.device_of(x):
                plan = self.api.library.choose(problem, device, will_run=True)
            launch = plan.launch(x.device)

        def run(x: Tensor, weight: Tensor, bias: Any, out: Any = None, kept: Any = None) -> Tensor:
            """`out` and `kept` are not checked: they must be like new tensors."""
            c: Tensor = x.new_empty(*shape) if out is None else out
            if k == 0:
                x, weight = _one_zero_term(x), _one_zero_term(weight)
            if launch:
                b = weight.t() if launch.copies else weight  # otherwise only its address counts
                launch.run({"a": x, "b": b, "out": c, "bias": bias, "preactivation": kept})
            return c

        return run

    def _needs_preactivation(self, activation: str | None) -> bool:
        """Also checks the name."""
        if activation not in (known := (None, *self.api.library.derivatives)):
            raise ValueError(f"activation must be one of {known}, got {activation!r}")
        return activation is not None and not self.api.library.derivatives[activation].takes_result

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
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

    def backward(self, ctx: Any, of_result: Any, of_preactivation: Any) -> Gradients:
        x, weight, slope_from = ctx.saved_tensors
        # Only a second derivative, or a compiler's zeros, reach the preactivation by themselves.
        grad = of_preactivation if ctx.uses_preactivation else None
        if of_result is not None:
            if ctx.activation:
                of_result = self.api.library.derivatives[ctx.activation].apply(
                    of_result, slope_from
                )
            grad = of_result if grad is None else of_result + grad
        if grad is None:
            return (None,) * 5

        b = None if weight is None else weight.T
        of_x, of_b = self.api.matmul_op.of_factors(ctx, x, b, grad)
        of_bias = as_rows(grad).sum(0, dtype=grad.dtype) if ctx.needs_input_grad[2] else None
        return of_x, None if of_b is None else of_b.T, of_bias, None, None


def _one_zero_term(x: Tensor) -> Tensor:
    """With K = 0 there is still an epilogue to apply, and kernels need a step."""
    return x.new_zeros(*x.shape[:-1], 1)

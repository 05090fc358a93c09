"""`matmul` and `explain`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..checks.arguments import (
    device_for,
    output_guard,
    refuse_if,
    require_tensors,
    why_malformed_matmul,
)
from ..plan import Plan
from ..problem import Operand, Problem
from ..select.library import Library
from .forms import PerForm
from .modes import autocast, is_plain, why_no_derivative
from .operators import Operators

Gradients = tuple[Tensor | None, ...]


@dataclass(frozen=True)
class Choice:
    """What `matmul` does with some operands."""

    stage: str
    config: str
    copies: tuple[str, ...]
    """Those of "a", "b" and "out" that pass through a temporary copy."""


def product_of(
    a: Tensor, b: Tensor, out: Tensor | None, out_dtype: torch.dtype | None = None
) -> Problem:
    first, second = Operand.of("a", a), Operand.of("b", b)
    if out is not None:
        return Problem((first, second), Operand.of("out", out))
    return Problem(
        (first, second), Operand.dense("out", out_dtype or a.dtype, first.rows, second.cols)
    )


class Matmul:
    def __init__(self, library: Library, operators: Operators) -> None:
        self._library, self._eager = library, PerForm(self._prepare)
        self.operator = operators.define(
            "matmul(Tensor a, Tensor b, ScalarType? out_dtype, str precision) -> Tensor",
            lambda a, b, out_dtype, precision: self._eager((a, b, None), out_dtype, precision),
            lambda a, b, dtype, _: a.new_empty(*a.shape[:-1], b.shape[1], dtype=dtype or a.dtype),
            self._backward,
            self._save,
        )

    def __call__(
        self,
        a: Tensor,
        b: Tensor,
        out: Tensor | None,
        out_dtype: torch.dtype | None,
        precision: str,
    ) -> Any:
        if out is None and torch.is_autocast_enabled("cuda"):
            a, b = autocast(a), autocast(b)
        if is_plain(a, b, out):
            return self._eager((a, b, out), out_dtype, precision)
        require_tensors(a=a, b=b, out=out)
        refuse_if(
            why_malformed_matmul(a, b, out, out_dtype, precision) or why_no_derivative(out, a, b)
        )
        if out is None:
            return self.operator(a, b, out_dtype, precision)
        return out.copy_(self.operator(a, b, out.dtype, precision))

    def explain(
        self,
        a: Tensor,
        b: Tensor,
        out: Tensor | None,
        out_dtype: torch.dtype | None,
        precision: str,
    ) -> Choice:
        if out is None and torch.is_autocast_enabled("cuda"):
            a, b = autocast(a), autocast(b)
        if not (plan := self._plan(a, b, out, out_dtype, precision)):
            return Choice("", "", ())
        return Choice(
            plan.kernel.name, str(plan.config), tuple(x.original.name for x in plan.copies)
        )

    def _plan(
        self,
        a: Tensor,
        b: Tensor,
        out: Tensor | None,
        out_dtype: torch.dtype | None,
        precision: str,
    ) -> Plan | None:
        require_tensors(a=a, b=b, out=out)
        refuse_if(why_malformed_matmul(a, b, out, out_dtype, precision))
        device = device_for((a, b), out)
        if not (a.numel() and b.numel()):
            return None
        return self._library.select(product_of(a, b, out, out_dtype), device, precision)

    def _prepare(
        self,
        a: Tensor,
        b: Tensor,
        out: Tensor | None,
        out_dtype: torch.dtype | None,
        precision: str,
    ) -> Callable[..., Tensor]:
        plan = self._plan(a, b, out, out_dtype, precision)
        launch, shape = plan.launch(a.device) if plan else None, (*a.shape[:-1], b.shape[1])
        if out is not None:
            guard = output_guard((a, b), out)

        def run(a: Tensor, b: Tensor, out: Tensor | None) -> Tensor:
            if out is None:
                out = a.new_empty(*shape, dtype=out_dtype)
            else:
                guard((a, b), out)
            if launch is None:
                return out.zero_()
            launch(a=a, b=b, out=out)
            return out

        return run

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        a, b, _, ctx.precision = inputs
        ctx.dtype, ctx.b_transposed = a.dtype, b.stride(0) == 1
        ctx.save_for_backward(*needed_factors(ctx, a, b))

    def _backward(self, ctx: Any, grad: Tensor) -> Gradients:
        a, b = ctx.saved_tensors
        return *self.factor_gradients(ctx, a, b, grad.to(ctx.dtype)), None, None

    def factor_gradients(
        self, ctx: Any, a: Tensor | None, b: Tensor | None, grad: Tensor
    ) -> Gradients:
        """They are differentiable themselves."""
        of_a = None if b is None else self._multiply(grad, b.T, ctx.precision)
        if a is None:
            return of_a, None
        if ctx.b_transposed:  # laid out like b, or torch would copy it
            return of_a, self._multiply(as_rows(grad).T, as_rows(a), ctx.precision).T
        return of_a, self._multiply(as_rows(a).T, as_rows(grad), ctx.precision)

    def _multiply(self, a: Tensor, b: Tensor, precision: str) -> Any:
        if is_plain(a, b):
            return self._eager((a, b, None), None, precision)
        return self.operator(a, b, None, precision)


def needed_factors(ctx: Any, a: Tensor, b: Tensor) -> Gradients:
    """Each is needed only for the other's gradient, so a frozen weight keeps no input alive."""
    return a if ctx.needs_input_grad[1] else None, b if ctx.needs_input_grad[0] else None


def as_rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.unsqueeze(0).flatten(0, -2)

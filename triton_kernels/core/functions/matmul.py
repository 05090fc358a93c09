"""`matmul` and `explain`."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..checks.arguments import check_matmul, device_for
from ..checks.overlap import output_guard
from ..problem import Operand, Problem
from .modes import autocast, check_derivative, is_plain
from .operation import Operation, Run, form_of

Gradients = tuple[Tensor | None, ...]


@dataclass(frozen=True)
class Choice:
    """What `matmul` does with some operands."""

    stage: str
    config: str
    copies: tuple[str, ...]
    """Those of "a", "b" and "out" that pass through a temporary copy."""
    fallback: str = ""
    """If this is a slower kernel because the compiler cannot build the best: which, and why."""


def product_of(a: Tensor, b: Tensor, out: Tensor | None, out_dtype: Any = None) -> Problem:
    x, y = Operand.of("a", a), Operand.of("b", b)
    new = Operand.dense("out", out_dtype or a.dtype, x.rows, y.cols)
    return Problem((x, y), new if out is None else Operand.of("out", out))


class Matmul(Operation):
    schema = "matmul(Tensor a, Tensor b, ScalarType? out_dtype, str precision) -> Tensor"

    def matmul(
        self,
        a: Tensor,
        b: Tensor,
        *,
        out: Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> Tensor:
        """`a @ b` for `a` of shape (..., K) and `b` of shape (K, N), accumulated in fp32.

        The inputs are both fp16, bf16 or fp32, with any strides. The result has their type, or
        fp32 if `out_dtype` or `out` says so. `precision` applies to fp32 inputs.
        """
        if out is None and torch.is_autocast_enabled("cuda"):
            a, b = autocast(a), autocast(b)
        if is_plain(a, b, out):
            return self.compute(a, b, out_dtype, precision, out)
        check_matmul(a, b, out, out_dtype, precision)
        check_derivative(out, a, b)
        result: Tensor = self.operator(a, b, out_dtype if out is None else out.dtype, precision)
        return result if out is None else out.copy_(result)

    def explain(
        self,
        a: Tensor,
        b: Tensor,
        *,
        out: Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> Choice:
        """What `matmul` would do with these arguments, without multiplying. It compiles only on an
        untested release of Triton, to learn whether the best kernel can be built.

        `linear(x, weight)` makes the same choice as `matmul(x, weight.T)`.
        """
        if out is None and torch.is_autocast_enabled("cuda"):
            a, b = autocast(a), autocast(b)
        if not (plan := self._plan(a, b, out, out_dtype, precision, will_run=False)):
            return Choice("", "", ())
        copies = tuple(copy.original.name for copy in plan.copies)
        return Choice(plan.kernel.name, str(plan.config), copies, plan.fallback)

    def compute(self, a: Tensor, b: Tensor, dtype: Any, precision: str, out: Any = None) -> Tensor:
        form = form_of(a), form_of(b), out is None or form_of(out), dtype, precision
        run = self.prepared.by_form.get(form) or self.remember(form, a, b, out, dtype, precision)
        return run(a, b, out)

    def allocate(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        return a.new_empty(*a.shape[:-1], b.shape[1], dtype=dtype or a.dtype)

    def _plan(
        self, a: Tensor, b: Tensor, out: Tensor | None, dtype: Any, precision: str, will_run: bool
    ) -> Any:
        check_matmul(a, b, out, dtype, precision)
        device = device_for((a, b), out)
        if not (a.numel() and b.numel()):
            return None
        problem = product_of(a, b, out, dtype)
        with torch.cuda.device_of(a):
            return self.api.library.choose(problem, device, precision, will_run=will_run)

    def prepare(self, a: Tensor, b: Tensor, out: Tensor | None, dtype: Any, precision: str) -> Run:
        plan = self._plan(a, b, out, dtype, precision, will_run=True)
        launch, shape = plan.launch(a.device) if plan else None, (*a.shape[:-1], b.shape[1])
        if out is not None:
            guard = output_guard((a, b), out)

        def run(a: Tensor, b: Tensor, out: Tensor | None) -> Tensor:
            if out is None:
                out = a.new_empty(*shape, dtype=dtype) if dtype else a.new_empty(*shape)
            else:
                guard((a, b), out)
            if launch is None:
                return out.zero_()
            launch.run({"a": a, "b": b, "out": out})
            return out

        return run

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        a, b, _, ctx.precision = inputs
        ctx.dtype, ctx.b_transposed = a.dtype, b.stride(0) == 1
        ctx.save_for_backward(*needed_factors(ctx, a, b))

    def backward(self, ctx: Any, grad: Tensor) -> Gradients:
        a, b = ctx.saved_tensors
        return *self.of_factors(ctx, a, b, grad.to(ctx.dtype)), None, None

    def of_factors(self, ctx: Any, a: Tensor | None, b: Tensor | None, grad: Tensor) -> Gradients:
        """They are differentiable themselves."""
        of_a = None if b is None else self._multiply(grad, b.T, ctx.precision)
        if a is None:
            return of_a, None
        if ctx.b_transposed:  # laid out like b, or torch would copy it
            return of_a, self._multiply(as_rows(grad).T, as_rows(a), ctx.precision).T
        return of_a, self._multiply(as_rows(a).T, as_rows(grad), ctx.precision)

    def _multiply(self, a: Tensor, b: Tensor, precision: str) -> Any:
        return (self.compute if is_plain(a, b) else self.operator)(a, b, None, precision)


def needed_factors(ctx: Any, a: Tensor, b: Tensor) -> Gradients:
    """Each is needed only for the other's gradient, so a frozen weight keeps no input alive."""
    return a if ctx.needs_input_grad[1] else None, b if ctx.needs_input_grad[0] else None


def as_rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else x.unsqueeze(0).flatten(0, -2)

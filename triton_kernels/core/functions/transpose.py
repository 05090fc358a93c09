"""`transpose`."""

import contextlib
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import check_transpose, device_for
from ..checks.overlap import guarded
from ..launch import Allocation, Run
from ..problem import Operand, Problem
from .modes import Form, check_out, form_of, is_overridden, needs_pieces, plain_form
from .operation import Operation


def transposition_of(x: Tensor, out: Tensor | None) -> Problem:
    check_transpose(x, out)
    new = Operand.dense("out", x.dtype, x.shape[1], x.shape[0])
    return Problem((Operand.of("x", x),), new if out is None else Operand.of("out", out))


class Transpose(Operation):
    schema = "transpose(Tensor x) -> Tensor"

    def transpose(self, x: Tensor, *, out: Tensor | None = None) -> Tensor:
        """`x.T` of a matrix, bit for bit, as a new contiguous tensor or in `out`."""
        if is_overridden(x, out):
            result: Tensor = handle_torch_function(self.transpose, (x, out), x, out=out)
            return result
        form = x is not None and plain_form(x, out)
        if form and not (x.requires_grad and torch.is_grad_enabled()):
            check_out(out, x)
            return self._run(form, x, out)
        check_transpose(x, out)
        check_out(out, x)
        result = _by_torch(x) if needs_pieces(x) else self.operator(x)
        return result if out is None else out.copy_(result)

    def compute(self, x: Tensor) -> Tensor:
        if form := form_of(x, None):
            return self._run(form, x, None)
        device_for((x,), None)
        return _by_torch(x)

    def allocate(self, x: Tensor) -> Tensor:
        return x.new_empty(x.shape[1], x.shape[0])

    def record(self, compute: Any, x: Tensor) -> Any:
        function: Any = _Transposition
        return function.apply(self.transpose, compute, x)

    def _run(self, form: Form, x: Tensor, out: Tensor | None) -> Tensor:
        run = self.prepared.by_form.get(form) or self.prepared.remember(form, self._prepare(x, out))
        result: Tensor = run({"x": x, "out": out})["out"]
        return result

    def _prepare(self, x: Tensor, out: Tensor | None) -> Run:
        problem, device = transposition_of(x, out), device_for((x,), out)
        made = [Allocation.of(problem.c, x.shape[::-1])] if out is None else []
        run: Run = _copy  # other views need a copy anyway, which may as well be the result
        with contextlib.suppress(ValueError):
            run = self.api.library.transpose.plan(problem, device).launch(x.device, made).run
        return run if out is None else guarded(run, {"x": x}, out)


class _Transposition(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, transpose: Any, compute: Any, x: Tensor) -> Any:
        ctx.transpose = transpose
        return compute(x)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return None, None, ctx.transpose(*grads)


def _by_torch(x: Tensor) -> Tensor:
    return x.T.clone(memory_format=torch.contiguous_format)


def _copy(tensors: dict[str, Any]) -> dict[str, Any]:
    x, out = tensors["x"], tensors["out"]
    return {"out": _by_torch(x) if out is None else out.copy_(x.T)}

"""`transpose`."""

import contextlib
from typing import Any

from torch import Tensor

from ..checks.arguments import check_transpose, device_for
from ..checks.overlap import output_guard
from ..problem import Operand, Problem
from .modes import check_derivative, is_plain
from .operation import Operation, Run, form_of


def transposition_of(x: Tensor, out: Tensor | None) -> Problem:
    check_transpose(x, out)
    new = Operand.dense("out", x.dtype, x.shape[1], x.shape[0])
    return Problem((Operand.of("x", x),), new if out is None else Operand.of("out", out))


class Transpose(Operation):
    schema = "transpose(Tensor x) -> Tensor"

    def transpose(self, x: Tensor, *, out: Tensor | None = None) -> Tensor:
        """`x.T` of a matrix, bit for bit, as a new contiguous tensor or in `out`."""
        if is_plain(x, out):
            return self.compute(x, out)
        check_transpose(x, out)
        check_derivative(out, x)
        result: Tensor = self.operator(x)
        return result if out is None else out.copy_(result)

    def compute(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        form = form_of(x), out is None or form_of(out)
        return (self.prepared.by_form.get(form) or self.remember(form, x, out))(x, out)

    def allocate(self, x: Tensor) -> Tensor:
        return x.new_empty(x.shape[1], x.shape[0])

    def backward(self, ctx: Any, grad: Tensor) -> Any:
        return self.operator(grad)

    def prepare(self, x: Tensor, out: Tensor | None) -> Run:
        problem, device, plan = transposition_of(x, out), device_for((x,), out), None
        # Other views need a copy anyway, which may as well be the result.
        with contextlib.suppress(ValueError):
            plan = self.api.library.transpose.plan(problem, device) if x.numel() else None
        launch, shape = plan.launch(x.device) if plan else None, (x.shape[1], x.shape[0])
        if out is not None:
            guard = output_guard((x,), out)

        def run(x: Tensor, out: Tensor | None) -> Tensor:
            if out is None:
                out = x.new_empty(*shape)
            else:
                guard((x,), out)
            if launch is None:
                return out.copy_(x.T)
            launch.run({"x": x, "out": out})
            return out

        return run

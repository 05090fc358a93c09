"""`transpose`."""

import contextlib
from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..checks.arguments import (
    device_for,
    output_guard,
    refuse_if,
    require_tensors,
    why_malformed_transpose,
)
from ..problem import Operand, Problem
from ..select.library import Library
from .forms import PerForm
from .modes import is_plain, why_no_derivative
from .operators import Operators


def transposition_of(x: Tensor, out: Tensor | None) -> Problem:
    """Checks the arguments."""
    require_tensors(x=x, out=out)
    refuse_if(why_malformed_transpose(x, out))
    c = (
        Operand.dense("out", x.dtype, x.shape[1], x.shape[0])
        if out is None
        else Operand.of("out", out)
    )
    return Problem((Operand.of("x", x),), c)


class Transpose:
    def __init__(self, library: Library, operators: Operators) -> None:
        self._library, self._eager = library, PerForm(self._prepare)
        self.operator: Any = operators.define(
            "transpose(Tensor x) -> Tensor",
            lambda x: self._eager((x, None)),
            lambda x: x.new_empty(x.shape[1], x.shape[0]),
            lambda ctx, grad: self.operator(grad),
        )

    def __call__(self, x: Tensor, out: Tensor | None) -> Any:
        if is_plain(x, out):
            return self._eager((x, out))
        require_tensors(x=x, out=out)
        refuse_if(why_malformed_transpose(x, out) or why_no_derivative(out, x))
        return self.operator(x) if out is None else out.copy_(self.operator(x))

    def _prepare(self, x: Tensor, out: Tensor | None) -> Callable[..., Tensor]:
        problem, device, plan = transposition_of(x, out), device_for((x,), out), None
        # Other views need a copy anyway, which may as well be the result.
        with contextlib.suppress(ValueError):
            plan = self._library.transpose.plan(problem, device) if x.numel() else None
        launch, shape = plan.launch(x.device) if plan else None, x.shape[::-1]
        if out is not None:
            guard = output_guard((x,), out)

        def run(x: Tensor, out: Tensor | None) -> Tensor:
            if out is None:
                out = x.new_empty(*shape)
            else:
                guard((x,), out)
            if launch is None:
                return out.copy_(x.T)
            launch(x=x, out=out)
            return out

        return run

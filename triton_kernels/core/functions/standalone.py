"""One kernel or reference, called by itself: it copies nothing, and has no autograd."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from ..checks.arguments import check_matmul, device_for, why_refused
from ..plan import Plan
from ..problem import Device, Problem, primary_context
from .matmul import product_of
from .transpose import transposition_of


class Planner(Protocol):
    """A `Kernel`, or a reference."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]: ...

    def plan(self, problem: Problem, device: Device) -> Any:
        """Has a `config` and `run(tensors)`. Raises ValueError if it cannot do this problem."""


K = TypeVar("K", bound=Planner, covariant=True)


class Standalone(ABC, Generic[K]):
    def __init__(self, kernel: K, **changes: Any) -> None:
        """`changes` fix some fields of a `Kernel`'s config, such as `stages=2`."""
        self.kernel, self.changes = kernel, changes

    @abstractmethod
    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        """Checks the arguments."""

    def plan(self, problem: Problem, device: Device) -> Any:
        return self.kernel.plan(problem, device, **self.changes)

    def why_not(self, *inputs: Tensor, out: Tensor | None = None) -> str | None:
        """Why a call with these arguments would be refused, or None."""
        return why_refused(lambda: self._checked(inputs, out))

    def describe(self, *inputs: Tensor, out: Tensor) -> str:
        """The config of a call with these arguments."""
        _, plan = self._checked(inputs, out)
        return str(plan.config) if plan else ""

    def __call__(self, *inputs: Tensor, out: Tensor | None = None) -> Tensor:
        problem, plan = self._checked(inputs, out)
        if out is None:
            out = inputs[0].new_empty(problem.c.rows, problem.c.cols)
        increment_version(out)
        if plan is None:
            return out.zero_()
        names = (x.name for x in problem.operands if x is not problem.c)
        with primary_context(out.device):
            plan.run(dict(zip(names, inputs, strict=True), out=out))
        return out

    def _checked(self, inputs: Sequence[Tensor], out: Tensor | None) -> tuple[Problem, Any]:
        problem, device = self.problem(*inputs, out=out), device_for(inputs, out)
        tensors = inputs if out is None else (*inputs, out)
        if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
            raise ValueError("a single kernel has no autograd: use detach() or torch.no_grad()")
        if not all(x.numel() for x in inputs):
            return problem, None
        with torch.cuda.device_of(inputs[0]):
            plan = self.plan(problem, device)
            if isinstance(plan, Plan) and (reason := plan.kernel.why_broken(plan, False)):
                raise ValueError(reason)
        return problem, plan


class StandaloneMatmul(Standalone[K]):
    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        a, b = inputs
        check_matmul(a, b, out, None, "ieee")
        if a.ndim != 2:
            raise ValueError(f"a must be a matrix, got {tuple(a.shape)}")
        return product_of(a, b, out)

    def __call__(self, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:  # type: ignore[override]
        return super().__call__(a, b, out=out)


class StandaloneTranspose(Standalone[K]):
    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        (x,) = inputs
        return transposition_of(x, out)

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:  # type: ignore[override]
        return super().__call__(x, out=out)

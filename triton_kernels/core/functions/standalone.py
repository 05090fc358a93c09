"""One kernel or reference, called by itself: it copies nothing, and has no autograd."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from ..checks.arguments import check_grouped_matmul, check_matmul, device_for, why_refused
from ..plan import Plan
from ..problem import Device, Operand, Problem, primary_context
from .grouped_matmul import grouped_product
from .matmul import product_of
from .scaled_matmul import scaled_product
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
        result = self.launch(*inputs, out=out)
        return result if out is None or result is out else out.copy_(result)

    def launch(self, *inputs: Tensor, out: Tensor | None = None) -> Tensor:
        """A function that has no `out=` leaves that alone, and its own result is returned."""
        problem, plan = self._checked(inputs, out)
        if out is None:
            out = inputs[0].new_empty(self.shape_of_result(problem), dtype=problem.c.dtype)
        increment_version(out)
        if plan is None:
            return out.zero_()
        names = [x.name for x in problem.operands if x is not problem.c]
        names += ["offsets"] if problem.groups else []
        with primary_context(out.device):
            allocated: Tensor | None = plan.run(dict(zip(names, inputs, strict=True), out=out))
        return out if allocated is None else allocated

    def shape_of_result(self, problem: Problem) -> tuple[int, ...]:
        return problem.c.rows, problem.c.cols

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
        for name, x in (("a", a), ("b", b)):
            if x.ndim != 2:
                raise ValueError(f"{name} must be a matrix, got {tuple(x.shape)}")
        return product_of(a, b, out)

    def __call__(self, a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:  # type: ignore[override]
        return super().__call__(a, b, out=out)


class StandaloneTranspose(Standalone[K]):
    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        (x,) = inputs
        return transposition_of(x, out)

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:  # type: ignore[override]
        return super().__call__(x, out=out)


class StandaloneBatched(Standalone[K]):
    """Of (count, M, K) and (count, K, N)."""

    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        a, b = inputs
        check_matmul(a, b, out, None, "ieee")
        if not (a.ndim == b.ndim == 3 and len(a) == len(b)):
            raise ValueError("a and b must be batches of as many matrices")
        if len(a) > 1 and not (a.stride(0) and b.stride(0)):
            raise ValueError("needs batches that are not broadcast")
        x, y = Operand.of_batch("a", a, [len(a)]), Operand.of_batch("b", b, [len(a)])
        new = Operand.contiguous("out", a.dtype, len(a), x.rows, y.cols)
        return Problem((x, y), new if out is None else Operand.of_batch("out", out, [len(a)]))

    def shape_of_result(self, problem: Problem) -> tuple[int, ...]:
        return problem.c.batch, problem.m, problem.n


class StandaloneGrouped(Standalone[K]):
    """Takes the arguments of `grouped_matmul`."""

    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        check_grouped_matmul(*inputs)
        if not inputs[2].is_contiguous():
            raise ValueError("needs contiguous offsets")
        return _into(grouped_product(*inputs), out, inputs[0].dtype)


class StandaloneScaled(Standalone[K]):
    """Takes `a`, `b` and their scales. The result is bf16 unless `out` is given."""

    fast_accum = False

    def problem(self, *inputs: Any, out: Tensor | None) -> Problem:
        dtype = torch.bfloat16 if out is None else out.dtype
        return _into(scaled_product(*inputs, None, dtype, self.fast_accum), out, dtype)


def _into(problem: Problem, out: Tensor | None, dtype: torch.dtype) -> Problem:
    if out is not None and (out.shape, out.dtype) != ((problem.m, problem.n), dtype):
        raise ValueError(f"out must be {problem.m, problem.n} in {dtype}")
    return problem if out is None else replace(problem, c=Operand.of("out", out))

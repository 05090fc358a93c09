"""`grouped_matmul`, and the product that gives its weights' gradient."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any, cast

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import check_grouped_matmul, device_for
from ..launch import Allocation, Run
from ..problem import Groups, Operand, Problem
from . import autocast
from .derivatives import Bilinear
from .modes import Form, form_of, is_overridden, plain_form, wants_gradient
from .operation import Operation


def grouped_product(a: Tensor, b: Tensor, offsets: Tensor) -> Problem:
    x, weights = Operand.of("a", a), Operand.of_batch("b", b, b.shape[:1])
    c = Operand.dense("out", a.dtype, x.rows, weights.cols)
    return Problem((x, weights), c, groups=Groups(Operand.of("offsets", offsets)))


def product_over_groups(a: Tensor, b: Tensor, offsets: Tensor) -> Problem:
    x, y = Operand.of("a", a).flipped(), Operand.of("b", b)
    c = Operand.contiguous("out", a.dtype, len(offsets), x.rows, y.cols)
    return Problem((x, y), c, groups=Groups(Operand.of("offsets", offsets), along_k=True))


class _Grouped(Operation, ABC):
    allocate: Any
    problem_of: Any

    @abstractmethod
    def derivatives(self, b: Tensor) -> Bilinear: ...

    def compute(self, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
        if form := form_of(a, b, offsets):
            return self._run(form, a, b, offsets)
        device_for((a, b, offsets), None)
        zeros: Tensor = self.allocate(a, b, offsets).zero_()
        return zeros

    def shortcut(self, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor | None:
        return self._run(form, a, b, offsets) if (form := plain_form(a, b, offsets)) else None

    def record(self, compute: Any, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
        return self.derivatives(b).record(functools.partial(compute, a, b, offsets), a, b, offsets)

    def count_flops(self, a: torch.Size, b: torch.Size, *_: object) -> int:
        return 2 * math.prod(a) * b[-1]

    def _run(self, form: Form, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
        offsets = offsets.contiguous()
        run = self.prepared.by_form.get(form) or self.prepared.remember(
            form, self._prepare(a, b, offsets)
        )
        result: Tensor = run({"a": a, "b": b, "offsets": offsets})["out"]
        return result

    def _prepare(self, a: Tensor, b: Tensor, offsets: Tensor) -> Run:
        problem, device = self.problem_of(a, b, offsets), device_for((a, b, offsets), None)
        with torch.cuda.device_of(a):
            plan = self.api.library.choose(problem, device, will_run=True)
        shape = *(size for size, _ in problem.c.batch_dims), problem.m, problem.n
        run: Run = plan.launch(a.device, [Allocation.of(problem.c, shape)]).run
        return run


class GroupedMatmul(_Grouped):
    schema = "grouped_matmul(Tensor a, Tensor b, Tensor offsets) -> Tensor"

    def grouped_matmul(self, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
        """Multiplies each group of `a`'s rows by its own matrix, as a mixture of experts does.

        `a` is (rows, K) and `b` is (groups, K, N). `offsets` is int32, on the GPU, and says where
        each group's rows end. Rows past the last offset are zero.
        """
        if is_overridden(*(tensors := (a, b, offsets))):
            result: Tensor = handle_torch_function(self.grouped_matmul, tensors, *tensors)
            return result
        if torch.is_autocast_enabled():
            a, b = autocast.cast(a), autocast.cast(b)
        if not (form := plain_form(a, b, offsets)) or a is None or b is None or offsets is None:
            check_grouped_matmul(a, b, offsets)
            return cast(Tensor, self.operator(a, b, offsets))
        if wants_gradient(a, b):
            check_grouped_matmul(a, b, offsets)
            return self.record(functools.partial(self._run, form), a, b, offsets)
        return self._run(form, a, b, offsets)

    def allocate(self, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
        return a.new_empty(a.shape[0], b.shape[2])

    def problem_of(self, a: Tensor, b: Tensor, offsets: Tensor) -> Problem:
        check_grouped_matmul(a, b, offsets)
        return grouped_product(a, b, offsets)

    def derivatives(self, b: Tensor) -> Bilinear:
        over_groups, is_k_major = self.api.matmul_over_groups_op.operator, b.stride(1) == 1

        def of_b(a: Tensor, grad: Tensor, offsets: Tensor) -> Any:
            """Laid out like b, or torch would copy it."""
            return over_groups(grad, a, offsets).mT if is_k_major else over_groups(a, grad, offsets)

        return Bilinear(self.operator, lambda grad, b, at: self.operator(grad, b.mT, at), of_b)


class MatmulOverGroups(_Grouped):
    """For each group, its rows of `a`, transposed, times its rows of `b`."""

    schema = "matmul_over_groups(Tensor a, Tensor b, Tensor offsets) -> Tensor"
    problem_of = staticmethod(product_over_groups)

    def allocate(self, a: Tensor, b: Tensor, offsets: Tensor) -> Tensor:
        return a.new_empty(offsets.shape[0], a.shape[1], b.shape[1])

    def derivatives(self, b: Tensor) -> Bilinear:
        grouped = self.api.grouped_matmul_op.operator
        return Bilinear(self.operator, lambda grad, b, at: grouped(b, grad.mT, at), grouped)

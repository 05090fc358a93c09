"""`matmul` and `explain`."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import check_matmul, device_for
from ..checks.overlap import guarded
from ..launch import Allocation, Run
from ..problem import Operand, Problem
from . import autocast, rules
from .modes import Form, check_out, form_of, is_distributed, is_overridden, plain_form
from .operation import Operation
from .recording import Layer, record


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

    def __init__(self, api: Any) -> None:
        super().__init__(api)
        rule = functools.partial(rules.vmap_matmul, self.operator)
        torch.library.register_vmap(self.operator, rule, lib=api.operators)
        self.teach_dtensor = rules.sharding_teacher(self.operator)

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
        if is_overridden(a, b, out):
            options = {"out": out, "out_dtype": out_dtype, "precision": precision}
            result: Tensor = handle_torch_function(self.matmul, (a, b, out), a, b, **options)
            return result
        if out is None and torch.is_autocast_enabled():
            a, b = autocast.cast(a), autocast.cast(b)
        if not (form := plain_form(a, b, out)) or a is None or b is None:
            return self._dispatch(a, b, out, out_dtype, precision)
        if torch.is_grad_enabled() and (out is not None or a.requires_grad or b.requires_grad):
            check_out(out, a, b)
            if out is None:
                return self.record(functools.partial(self._run, form), a, b, out_dtype, precision)
        return self._run(form, a, b, out_dtype, precision, out)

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
        if out is None and torch.is_autocast_enabled():
            a, b = autocast.cast(a), autocast.cast(b)
        if not (plan := self._plan(a, b, out, out_dtype, precision, will_run=False)):
            return Choice("", "", ())
        copies = tuple(copy.original.name for copy in plan.copies)
        stage = "tf32" if plan.kernel.needs.rounds_to_tf32 else plan.kernel.name
        return Choice(stage, str(plan.config), copies, plan.fallback)

    def compute(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        if form := form_of(a, b, None):
            return self._run(form, a, b, dtype, precision)
        self._plan(a, b, None, dtype, precision, will_run=False)
        return self.allocate(a, b, dtype, precision).zero_()

    def shortcut(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor | None:
        return self._run(form, a, b, dtype, precision) if (form := plain_form(a, b, None)) else None

    def allocate(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        return a.new_empty(*a.shape[:-1], b.shape[1], dtype=dtype or a.dtype)

    def record(self, compute: Any, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        layer = Layer(self.api, precision, None, False, dtype)
        call = layer, lambda: (compute(a, b, dtype, precision),), a, b, None
        return record(call, a, b, None, None, None)[0]

    def count_flops(self, a: torch.Size, b: torch.Size, *_: object) -> int:
        return 2 * math.prod(a) * b[1]

    def _dispatch(self, a: Tensor, b: Tensor, out: Any, dtype: Any, precision: str) -> Tensor:
        check_matmul(a, b, out, dtype, precision)
        check_out(out, a, b)
        if is_distributed(a):
            self.teach_dtensor()
        result: Tensor = self.operator(a, b, dtype if out is None else out.dtype, precision)
        return result if out is None else out.copy_(result)

    def _run(
        self, form: Form, a: Tensor, b: Tensor, dtype: Any, precision: str, out: Any = None
    ) -> Tensor:
        key = form, dtype, precision
        run = self.prepared.by_form.get(key) or self.prepared.remember(
            key, self._prepare(a, b, out, dtype, precision)
        )
        result: Tensor = run({"a": a, "b": b, "out": out})["out"]
        return result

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

    def _prepare(self, a: Tensor, b: Tensor, out: Tensor | None, dtype: Any, precision: str) -> Run:
        plan = self._plan(a, b, out, dtype, precision, will_run=True)
        if out is not None:
            return guarded(plan.launch(a.device).run, {"a": a, "b": b}, out)
        result = Allocation.of(plan.problem.c, (*a.shape[:-1], b.shape[1]))
        run: Run = plan.launch(a.device, [result]).run
        return run

"""`matmul` and `explain`."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function

from ..checks.arguments import Precision, check_matmul, device_for, require_size, shape_of_product
from ..checks.overlap import guarded
from ..launch import Allocation, Run
from ..problem import Operand, Problem
from ..problem.batches import BATCH_DIMS, coalesced
from ..select.model import CostModel
from ..select.prices import prices_for
from . import autocast, rules
from .derivatives import Bilinear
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
    prices: str = ""
    """That it was chosen by, if any: "built-in", or the file that `gemm-suite tune` wrote."""


_SHORTEST_IN_A_BATCH = 64
"""With one b, matrices of so many rows are read where they lie. Lower ones are copied together."""


def product_of(a: Tensor, b: Tensor, out: Tensor | None, out_dtype: Any = None) -> Problem:
    if b.ndim == 2:
        x, y = Operand.of("a", a), Operand.of("b", b)
        new = Operand.dense("out", out_dtype or a.dtype, x.rows, y.cols)
        c = new if out is None else Operand.of("out", out)
        if (x.pitch and c.pitch) or a.ndim <= 2 or a.shape[-2] < _SHORTEST_IN_A_BATCH:
            return Problem((x, y), c)
    require_size(shape := shape_of_product(a.shape, b.shape))
    batch, new = shape[:-2], Operand.contiguous("out", out_dtype or a.dtype, *shape)
    inputs = Operand.of_batch("a", a, batch), Operand.of_batch("b", b, batch)
    return coalesced(Problem(inputs, new if out is None else Operand.of_batch("out", out, batch)))


def _has_a_vector(a: Any, b: Any) -> bool:
    """But for a vector times a matrix, which is one row of (..., K)."""
    is_unusual = isinstance(b, Tensor) and b.ndim != 2
    return is_unusual and isinstance(a, Tensor) and 1 in (a.ndim, b.ndim)


def _as_matrices(a: Tensor, b: Tensor, out: Tensor | None) -> tuple[Tensor, Tensor, Any]:
    if b.ndim == 1:
        return a, b.unsqueeze(-1), None if out is None else out.unsqueeze(-1)
    return a.unsqueeze(-2), b, None if out is None else out.unsqueeze(-2)


def _in_one_batch(a: Tensor, b: Tensor) -> list[Tensor]:
    """Copies, for more dimensions than a kernel takes."""
    batch = shape_of_product(a.shape, b.shape)[:-2]
    return [x.expand(*batch, -1, -1).reshape(-1, *x.shape[-2:]) for x in (a, b)]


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
        precision: Precision = "ieee",
    ) -> Tensor:
        """`a @ b`, accumulated in fp32. Batches and vectors are as for `torch.matmul`.

        The inputs are both fp16, bf16 or fp32, with any strides. The result has their type, or
        fp32 if `out_dtype` or `out` says so. `precision` applies to fp32 inputs.
        """
        if is_overridden(a, b, out):
            options = {"out": out, "out_dtype": out_dtype, "precision": precision}
            result: Tensor = handle_torch_function(self.matmul, (a, b, out), a, b, **options)
            return result
        if out is None and torch.is_autocast_enabled():
            a, b = autocast.cast(a), autocast.cast(b)
        if _has_a_vector(a, b):
            check_matmul(a, b, out, out_dtype, precision)
            x, y, place = _as_matrices(a, b, out)
            result = self.matmul(x, y, out=place, out_dtype=out_dtype, precision=precision)
            return result.squeeze(-1 if b.ndim == 1 else -2) if out is None else out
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
        precision: Precision = "ieee",
    ) -> Choice:
        """What `matmul` would do with these arguments, without multiplying. It compiles only on an
        untested release of Triton, to learn whether the best kernel can be built.

        `linear(x, weight)` makes the same choice as `matmul(x, weight.T)`.
        """
        if out is None and torch.is_autocast_enabled():
            a, b = autocast.cast(a), autocast.cast(b)
        check_matmul(a, b, out, out_dtype, precision)
        if _has_a_vector(a, b):
            a, b, out = _as_matrices(a, b, out)
        device = device_for((a, b), out)
        if not (a.numel() and b.numel()):
            return Choice("", "", ())
        problem, copies = product_of(a, b, out, out_dtype), tuple[str, ...]()
        if len(problem.c.batch_dims) > BATCH_DIMS:
            x, y = _in_one_batch(*(torch.empty_like(each, device="meta") for each in (a, b)))
            problem = product_of(x, y, None, problem.c.dtype)
            copies = ("a", "b", "out")[: 2 + (out is not None)]
        with torch.cuda.device_of(a):
            plan = self.api.library.choose(problem, device, precision, will_run=False)
        copies = copies or tuple(copy.original.name for copy in plan.copies)
        kernel = plan.kernel
        stage = "tf32" if kernel.needs.rounds_to_tf32 else kernel.builds_on or kernel.name
        is_priced = isinstance(kernel.choose_config, CostModel)
        prices = prices_for(device.name).source if is_priced else ""
        return Choice(stage, str(plan.config), copies, plan.fallback, prices)

    def compute(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        if form := form_of(a, b, None):
            return self._run(form, a, b, dtype, precision)
        check_matmul(a, b, None, dtype, precision)
        device_for((a, b), None)
        return self.allocate(a, b, dtype, precision).zero_()

    def shortcut(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor | None:
        return self._run(form, a, b, dtype, precision) if (form := plain_form(a, b, None)) else None

    def allocate(self, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        return a.new_empty(shape_of_product(a.shape, b.shape), dtype=dtype or a.dtype)

    def record(self, compute: Any, a: Tensor, b: Tensor, dtype: Any, precision: str) -> Tensor:
        if b.ndim > 2:
            rule = Bilinear(
                lambda a, b: self.operator(a, b, dtype, precision),
                lambda grad, b: self.operator(grad, b.mT, None, precision),
                lambda a, grad: self.operator(a.mT, grad, None, precision),
            )
            return rule.record(lambda: compute(a, b, dtype, precision), a, b)
        layer = Layer(self.api, precision, None, False, dtype)
        call = layer, lambda: (compute(a, b, dtype, precision),), a, b, None
        return record(call, a, b, None, None, None)[0]

    def count_flops(self, a: torch.Size, b: torch.Size, *_: object) -> int:
        return 2 * math.prod(shape_of_product(a, b)) * a[-1]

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

    def _prepare(self, a: Tensor, b: Tensor, out: Tensor | None, dtype: Any, precision: str) -> Run:
        check_matmul(a, b, out, dtype, precision)
        device, problem = device_for((a, b), out), product_of(a, b, out, dtype)
        shape = shape_of_product(a.shape, b.shape)

        def through_copies(tensors: dict[str, Any]) -> dict[str, Any]:
            x, y = _in_one_batch(tensors["a"], tensors["b"])
            result = self.compute(x, y, problem.c.dtype, precision).view(shape)
            return {"out": result if tensors["out"] is None else tensors["out"].copy_(result)}

        run: Run = through_copies
        if len(problem.c.batch_dims) <= BATCH_DIMS:
            with torch.cuda.device_of(a):
                plan = self.api.library.choose(problem, device, precision, will_run=True)
            run = plan.launch(
                a.device, [Allocation.of(problem.c, shape)] if out is None else []
            ).run
        return run if out is None else guarded(run, {"a": a, "b": b}, out)

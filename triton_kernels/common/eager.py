"""The operations on plain tensors, below autograd. Each form of call is planned once."""

import threading
from collections.abc import Sequence
from typing import Any

import torch

from .layout import ROW_ALIGNMENT
from .operands import require_tensors
from .plans import LinearPlan, MatmulPlan, TransposePlan
from .routes import Route
from .transpose import TiledTranspose

PLANS_PER_THREAD = 256


class _Plans(threading.local):
    def __init__(self) -> None:
        self.by_form: dict[tuple[object, ...], Any] = {}

    def add(self, form: tuple[object, ...], plan: Any) -> Any:
        if len(self.by_form) >= PLANS_PER_THREAD:
            del self.by_form[next(iter(self.by_form))]
        self.by_form[form] = plan
        return plan


def _form(name: str, x: torch.Tensor | None) -> object:
    if x is None:
        return None
    try:
        offset = x.data_ptr() % ROW_ALIGNMENT
        return x.shape, x.stride(), x.dtype, x.get_device(), offset, x.is_neg()
    except RuntimeError:
        require_tensors(**{name: x})  # names the kind of tensor that has no strides
        raise


class Eager:
    def __init__(self, routes: Sequence[Route], transposer: TiledTranspose) -> None:
        self.routes, self.transposer, self._plans = routes, transposer, _Plans()

    def matmul(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        out: torch.Tensor | None,
        out_dtype: torch.dtype | None,
        precision: str,
    ) -> torch.Tensor:
        form = ("matmul", _form("a", a), _form("b", b), _form("out", out), out_dtype, precision)
        plan: MatmulPlan = self._plans.by_form.get(form) or self._plans.add(
            form, MatmulPlan(self.routes, a, b, out, out_dtype, precision)
        )
        return plan.run(a, b, out)

    def linear(
        self,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        activation: str | None,
        keeps_preactivation: bool,
        out: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        operands = _form("x", x), _form("weight", weight), _form("bias", bias)
        form = ("linear", operands, activation, keeps_preactivation)
        plan: LinearPlan = self._plans.by_form.get(form) or self._plans.add(
            form, LinearPlan(self.routes, x, weight, bias, activation, keeps_preactivation)
        )
        return plan.run(x, weight, bias, out)

    def transpose(self, x: torch.Tensor, out: torch.Tensor | None) -> torch.Tensor:
        form = ("transpose", _form("x", x), _form("out", out))
        plan: TransposePlan = self._plans.by_form.get(form) or self._plans.add(
            form, TransposePlan(self.transposer, x, out)
        )
        return plan.run(x, out)

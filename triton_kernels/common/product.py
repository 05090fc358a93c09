"""Carrying out a decision: the copies, the workspace and the launches."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .device import primary_context
from .dispatch import Decision, Staging
from .layout import as_matrix
from .relaunch import Relaunch
from .stage import Fusion


class Product:
    """For operands of the form that was decided on. The first call compiles."""

    def __init__(self, decision: Decision, activation: str | None = None) -> None:
        self.decision, self._activation = decision, activation
        self._relaunch: Relaunch | None = None
        self._workspace: Callable[[torch.Tensor], tuple[object, ...]] | None = None

    def run(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        out: torch.Tensor,
        bias: torch.Tensor | None = None,
        preactivation: torch.Tensor | None = None,
    ) -> None:
        decision, originals = self.decision, (a, b)
        if decision.a:
            a = _staged(a, decision.a)
        if decision.b:
            b = _staged(b, decision.b)
        result = out if decision.writes_in_place else out.new_empty(out.shape)
        tensors = (a, b, result, bias, preactivation, *originals)
        relaunch = self._relaunch or self._bind(*tensors)
        relaunch((*tensors, *self._workspace(result)) if self._workspace else tensors)
        if result is not out:
            out.copy_(result)

    def _bind(self, *tensors: torch.Tensor | None) -> Relaunch:
        # Each becomes a new object, so that a tensor that is passed twice still has two places.
        matrices: list[Any] = [None if x is None else as_matrix(x.detach()) for x in tensors]
        a, b, out, bias, preactivation, *originals = matrices
        gemm, device = self.decision.route.gemm, self.decision.device
        copies = zip(originals, (a, b), (self.decision.a, self.decision.b), strict=True)
        with primary_context(a.device):
            call = gemm.call(a, b, out, device, Fusion(bias, self._activation, preactivation))
            pads = [
                gemm.pad(original, copy, staging.transposed, device)
                for original, copy, staging in copies
                if staging and staging.only_pads
            ]
            self._relaunch = Relaunch([*pads, *gemm.launches(call)], (*matrices, *call.workspace))
        if call.workspace:
            sizes = call.problem, call.config, device
            self._workspace = functools.partial(gemm.partition.workspace, *sizes)
        return self._relaunch


def _staged(x: torch.Tensor, staging: Staging) -> torch.Tensor:
    copy = staging.new(x)
    if not staging.only_pads:  # or else it is one of the launches
        copy.view(x.shape).copy_(x)
    return copy

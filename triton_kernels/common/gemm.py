"""The interface of anything that multiplies two matrices."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch.autograd.graph import increment_version

from .config import ChooseConfig
from .device import Device, describe_device, primary_context
from .needs import Needs
from .operands import (
    refuse_if,
    require_tensors,
    why_malformed_matmul,
    why_not_detached,
    why_unusable,
)
from .problem import DTYPE_NAMES, Problem


class Gemm(ABC):
    """Checks the operands and settles empty products, so that subclasses see neither."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        """The input types it is written for."""
        return tuple(DTYPE_NAMES)

    @abstractmethod
    def why_unsupported(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None, device: Device
    ) -> str | None:
        """Why it cannot compute this valid, non-empty product, or None."""

    @abstractmethod
    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        """Enqueue a supported product on the current stream of the current device."""

    @abstractmethod
    def describe(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        """The configuration that `run` uses for these operands."""

    def why_not(
        self, a: torch.Tensor, b: torch.Tensor, *, out: torch.Tensor | None = None
    ) -> str | None:
        """Why a call with these arguments would be refused, or None."""
        require_tensors(a=a, b=b, out=out)
        if a.ndim != 2:
            return f"a must be a matrix, got {tuple(a.shape)}"
        reason = why_malformed_matmul(a, b, out) or why_unusable((a, b), out)
        if reason := reason or why_not_detached(a, b, out):
            return reason
        if a.numel() == 0 or b.numel() == 0:
            return None
        return self.why_unsupported(a, b, out, describe_device(a.device))

    def __call__(
        self, a: torch.Tensor, b: torch.Tensor, *, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        refuse_if(self.why_not(a, b, out=out))
        if out is None:
            out = a.new_empty(a.shape[0], b.shape[1])
        increment_version(out)
        if a.numel() == 0 or b.numel() == 0:
            return out.zero_()
        with primary_context(a.device):
            self.run(a, b, out, describe_device(a.device))
        return out


@dataclass(frozen=True)
class TiledGemm(Gemm):
    """One kernel, and a pure function that picks its tiles."""

    needs: Needs
    choose_config: ChooseConfig

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.needs.dtypes

    def configured(self, **changes: Any) -> Self:
        """The same kernel with some fields of its `Config` fixed, such as `stages=2`."""
        choose = self.choose_config
        return replace(self, choose_config=lambda p, device: replace(choose(p, device), **changes))

    def why_unsupported(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None, device: Device
    ) -> str | None:
        problem = Problem.of(a, b, out)
        return (
            self.why_not_on(problem, device)
            or self.needs.why_not_a(a)
            or self.needs.why_not_b(b)
            or self.needs.why_not_output(problem.n, problem.out_dtype, out)
        )

    def why_not_on(self, problem: Problem, device: Device) -> str | None:
        """The refusals that need no tensors."""
        if reason := self.needs.why_not_on(device, problem.dtype):
            return reason
        config = self.choose_config(problem, device)
        needed = config.pipeline_bytes(self.needs.slab_dtype or problem.dtype)
        if needed > device.shared_bytes:
            return (
                f"needs {needed} bytes of shared memory for {config.stages} stages, "
                f"and this GPU allows {device.shared_bytes}"
            )
        if config.splits > config.step_count(problem):
            return f"needs a step for each of {config.splits} splits, and K = {problem.k} has fewer"
        return None

    def describe(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return str(self.choose_config(self.needs.problem(a, b, out), device))

"""The interface of anything that transposes a matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch.autograd.graph import increment_version

from .config import Config
from .device import Device, describe_device, primary_context
from .launch import Launch
from .needs import why_not_matrix
from .operands import (
    refuse_if,
    require_tensors,
    why_malformed_transpose,
    why_not_detached,
    why_unusable,
)
from .problem import DTYPE_NAMES


class Transpose(ABC):
    """Checks the operands and settles empty matrices, so that subclasses see neither."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return tuple(DTYPE_NAMES)

    @abstractmethod
    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        """Enqueue a supported transpose on the current stream of the current device."""

    @abstractmethod
    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        """The configuration that `run` uses for these operands."""

    def why_unsupported(self, x: torch.Tensor, out: torch.Tensor | None) -> str | None:
        """Why it cannot do this valid, non-empty transpose, or None."""
        return why_not_matrix("x", x) or (None if out is None else why_not_matrix("out", out))

    def why_not(self, x: torch.Tensor, *, out: torch.Tensor | None = None) -> str | None:
        """Why a call with these arguments would be refused, or None."""
        require_tensors(x=x, out=out)
        reason = why_malformed_transpose(x, out) or why_unusable((x,), out)
        if reason := reason or why_not_detached(x, out):
            return reason
        return self.why_unsupported(x, out) if x.numel() else None

    def __call__(self, x: torch.Tensor, *, out: torch.Tensor | None = None) -> torch.Tensor:
        refuse_if(self.why_not(x, out=out))
        if out is None:
            out = x.new_empty(x.shape[::-1])
        increment_version(out)
        if x.numel():
            with primary_context(x.device):
                self.run(x, out, describe_device(x.device))
        return out


@dataclass(frozen=True)
class TiledTranspose(Transpose):
    """One kernel with a block for each BM×BN tile of the input."""

    choose_config: Callable[[torch.dtype], Config]

    def config(self, dtype: torch.dtype, device: Device) -> Config:
        config = self.choose_config(dtype)
        return config if device.has_dependent_launch else replace(config, dependent_launch=False)

    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return str(self.config(x.dtype, device))

    @abstractmethod
    def plan(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> Launch: ...

    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        self.plan(x, out, device).run()

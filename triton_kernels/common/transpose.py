"""The interface of anything that transposes a matrix."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch

from .config import Config
from .device import Device, describe_device, primary_context
from .needs import ROW_MAJOR
from .operands import require_tensors, why_no_transpose


class Transpose(ABC):
    """Checks the operands and settles empty matrices, so that subclasses see neither."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return ROW_MAJOR.dtypes

    @abstractmethod
    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        """Enqueue a supported transpose on the current stream of the current device."""

    @abstractmethod
    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        """The configuration that `run` uses for these operands."""

    def why_unsupported(self, x: torch.Tensor, out: torch.Tensor | None) -> str | None:
        """Why it cannot do this valid, non-empty transpose, or None."""
        if reason := ROW_MAJOR.why_not_input("x", x):
            return reason
        return ROW_MAJOR.why_not_output(x.shape[0], x.dtype, out)

    def why_not(self, x: torch.Tensor, *, out: torch.Tensor | None = None) -> str | None:
        """Why a call with these arguments would be refused, or None."""
        require_tensors(x=x, **({} if out is None else {"out": out}))
        return why_no_transpose(x, out) or (self.why_unsupported(x, out) if x.numel() else None)

    def __call__(self, x: torch.Tensor, *, out: torch.Tensor | None = None) -> torch.Tensor:
        if reason := self.why_not(x, out=out):
            raise ValueError(reason)
        if out is None:
            out = x.new_empty(x.shape[::-1])
        if x.numel():
            with primary_context(x.device):
                self.run(x, out, describe_device(x.device))
        return out


@dataclass(frozen=True)
class TiledTranspose(Transpose):
    """One kernel with a block for each BM×BN tile of the input."""

    choose_config: Callable[[torch.dtype], Config]

    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return str(self.choose_config(x.dtype))

"""A Triton kernel as a GEMM. Planning a launch needs no GPU, and only running it does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from triton.runtime.errors import OutOfResources

from .common.config import Config
from .common.device import Device
from .common.gemm import TiledGemm
from .common.problem import Problem
from .matrix import Matrix

Arguments = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, Config], tuple[object, ...]]


@dataclass(frozen=True)
class Launch:
    blocks: int
    arguments: tuple[object, ...]
    options: dict[str, int]


def pointers(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> tuple[object, ...]:
    return Matrix.of(a), Matrix.of(b), Matrix.of(out)


@dataclass(frozen=True)
class TritonGemm(TiledGemm):
    kernel: Any
    """Takes `arguments`, then whichever of the `constants` it names."""
    arguments: Arguments = pointers

    def plan(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> Launch:
        problem = Problem.of(a, b, out)
        config = self.choose_config(problem, device)
        constants = self.constants(problem, config)
        options = {name: constants[name] for name in self.kernel.arg_names if name in constants}
        options |= {"num_warps": config.warps, "num_stages": config.stages}
        blocks = self.blocks(problem, config, device)
        return Launch(blocks, self.arguments(a, b, out, config), options)

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        launch = self.plan(a, b, out, device)
        try:
            self.kernel[(launch.blocks,)](*launch.arguments, **launch.options)
        except OutOfResources as error:
            raise ValueError(str(error)) from error

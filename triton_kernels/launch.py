"""Triton kernels as operations. Planning a launch needs no GPU, and only running it does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from triton.runtime.errors import OutOfResources

from .common.config import Config
from .common.device import Device
from .common.gemm import TiledGemm
from .common.problem import Problem
from .common.transpose import TiledTranspose
from .matrix import Matrix

Arguments = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, Config], tuple[object, ...]]


@dataclass(frozen=True)
class Launch:
    kernel: Any
    programs: int
    arguments: tuple[Any, ...]
    options: dict[str, int]

    @classmethod
    def of(
        cls, kernel: Any, blocks: int, arguments: tuple[object, ...], constants: dict[str, int]
    ) -> Self:
        """The kernel takes `arguments`, then whichever of the `constants` it names."""
        options = {name: constants[name] for name in kernel.arg_names if name in constants}
        options |= {
            "num_warps": constants["WARPS"],
            "num_stages": constants["STAGES"],
            "num_ctas": constants["CLUSTER"],
        }
        return cls(kernel, blocks // constants["CLUSTER"], arguments, options)

    def run(self, device: Device) -> Any:
        """Returns the compiled kernel."""
        arch = f"sm{device.capability}"  # an older one than the GPU's own also runs
        try:
            return self.kernel[(self.programs,)](*self.arguments, **self.options, arch=arch)
        except OutOfResources as error:
            raise ValueError(str(error)) from error


def pointers(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> tuple[object, ...]:
    return Matrix.of(a), Matrix.of(b), Matrix.of(out)


@dataclass(frozen=True)
class TritonGemm(TiledGemm):
    kernel: Any
    arguments: Arguments = pointers

    def plan(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device
    ) -> list[Launch]:
        problem = Problem.of(a, b, out)
        config = self.choose_config(problem, device)
        workspace = self.partition.workspace(problem, config, device, out)
        arguments = (*self.arguments(a, b, out, config), *workspace)
        blocks = self.partition.blocks(problem, config, device)
        return [Launch.of(self.kernel, blocks, arguments, config.constants(problem.b_transposed))]

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        for launch in self.plan(a, b, out, device):
            launch.run(device)


@dataclass(frozen=True)
class TritonTranspose(TiledTranspose):
    kernel: Any

    def plan(self, x: torch.Tensor, out: torch.Tensor) -> Launch:
        config = self.choose_config(x.dtype)
        arguments = Matrix.of(x), Matrix.of(out)
        return Launch.of(self.kernel, config.tile_count(*x.shape), arguments, config.constants())

    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        self.plan(x, out).run(device)

"""One of this project's own GEMM kernels, in either language."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch

from .config import Config
from .device import Device
from .gemm import TiledGemm
from .launch import Launch
from .partition import Partition
from .problem import Problem


class Fusion(NamedTuple):
    """What `linear` adds to a product. Only the stages that `linear` picks from apply it."""

    bias: torch.Tensor | None = None
    activation: str | None = None
    preactivation: torch.Tensor | None = None
    """Where to keep the activation's input."""


NO_FUSION = Fusion()


@dataclass(frozen=True)
class Call:
    """All that a kernel's arguments are made from."""

    a: torch.Tensor
    b: torch.Tensor
    out: torch.Tensor
    fusion: Fusion
    problem: Problem
    config: Config
    device: Device
    blocks: int
    workspace: tuple[torch.Tensor | int, ...]


@dataclass(frozen=True)
class StageGemm(TiledGemm):
    partition: Partition = field(default_factory=Partition, kw_only=True)

    @abstractmethod
    def launches(self, call: Call) -> Sequence[Launch]: ...

    @abstractmethod
    def pad(self, x: torch.Tensor, out: torch.Tensor, transposed: bool, device: Device) -> Launch:
        """This language's copy of a matrix into a `new_matrix` that is laid out like it."""

    def call(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        out: torch.Tensor,
        device: Device,
        fusion: Fusion = NO_FUSION,
    ) -> Call:
        problem = replace(
            self.needs.problem(a, b, out),
            has_bias=fusion.bias is not None,
            activation=fusion.activation,
            keeps_preactivation=fusion.preactivation is not None,
        )
        config = self.choose_config(problem, device)
        blocks = self.partition.blocks(problem, config, device)
        workspace = self.partition.workspace(problem, config, device, out)
        return Call(a, b, out, fusion, problem, config, device, blocks, workspace)

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        for launch in self.launches(self.call(a, b, out, device)):
            launch.run()

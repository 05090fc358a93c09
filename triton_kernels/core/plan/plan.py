"""A kernel of either language, and all that is decided about running it on one problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from ..launch import Allocation, Copy, KernelCall, Launch, Tensors
from ..problem import Device, Operand, Problem
from .config import Config
from .needs import Needs
from .schedules import Schedule, data_parallel

ChooseConfig = Callable[[Problem, Device], Config]
Scheduler = Callable[[Problem, Config, Device], Schedule]


@dataclass(frozen=True)
class Kernel:
    name: str
    source: Path
    needs: Needs
    choose_config: ChooseConfig
    calls: Callable[["Plan"], Sequence[KernelCall]]
    schedule: Scheduler = data_parallel
    why_broken: Callable[["Plan", bool], str | None] = lambda plan, will_run: None
    """Why the installed compiler cannot build a plan. It may try, on the current device."""
    builds_on: str = ""
    """The stage, if that is not its name."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.needs.dtypes

    def plan(
        self, problem: Problem, device: Device, config: Config | None = None, **changes: Any
    ) -> "Plan":
        """With its own choice of config unless given one. Raises ValueError, naming the rule."""
        problem = self.needs.accept(problem, device)
        config = config or self.choose_config(problem, device)
        if device.capability < 90:
            changes["dependent_launch"] = False
        config = replace(config, **changes) if changes else config
        config.require_fit(problem, device, self.needs.slab_itemsize or problem.itemsize)
        return Plan(self, problem, config, device, *self.schedule(problem, config, device))


@dataclass(frozen=True)
class Plan:
    """Launching, `explain`, the benchmark and `inspect` all read this."""

    kernel: Kernel
    problem: Problem
    """As the kernel sees it, after the copies."""
    config: Config
    device: Device
    blocks: int
    workspace: tuple[Operand, ...]
    copies: tuple[Copy, ...] = ()
    pads: tuple["Plan", ...] = ()
    """The back end's own kernel makes some of the copies, and torch the others."""
    fallback: str = ""
    """Which better kernel the compiler could not build, and why."""

    def constants(self) -> dict[str, object]:
        return self._constants

    @cached_property
    def _constants(self) -> dict[str, object]:
        return self.config.constants() | self.problem.constants()

    def calls(self) -> list[KernelCall]:
        return [call for plan in (*self.pads, self) for call in plan.kernel.calls(plan)]

    def launch(self, device: torch.device, results: Sequence[Allocation] = ()) -> Launch:
        """Compiles and loads the kernels. Each run allocates `results`."""
        padded = {pad.problem.c.name for pad in self.pads}
        by_torch = [copy for copy in self.copies if copy.temporary.name not in padded]
        temporaries = [*(copy.temporary for copy in self.copies), *self.workspace]
        return Launch(
            self.calls(), [*results, *map(Allocation.flat, temporaries)], by_torch, device
        )

    def run(self, tensors: Tensors) -> None:
        """A plan without copies, once, on the current device. Triton's interpreter can do this."""
        out = tensors["out"]
        workspace = {
            x.name: (out.new_zeros if x.starts_as_zeros else out.new_empty)(x.extent, dtype=x.dtype)
            for x in self.workspace
        }
        for call in self.calls():
            call.run({**tensors, **workspace})

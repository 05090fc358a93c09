"""Choosing a config for any GPU, among those of `warp_tiles`."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..plan import Config
from ..problem import Device, Problem
from .model import CostModel, essentials_of
from .warp_cost import Loop, warp_work


@dataclass(frozen=True)
class WarpModel(CostModel):
    loop: Loop = field(kw_only=True)

    def best(
        self, problem: Problem, device: Device, limit: float = math.inf
    ) -> tuple[float, Config] | None:
        essentials = essentials_of(problem, exact_below=16)
        best = min(self.predictions(essentials, device), key=lambda x: x[0], default=None)
        return best if best and best[0] < limit else None

    def features(self, problem: Problem, config: Config, work: Any) -> tuple[float, ...]:
        return ()

    def work(self, problem: Problem, config: Config, device: Device) -> Any:
        return warp_work(problem, config, device, self.loop)

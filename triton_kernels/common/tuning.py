"""Choosing a kernel's config by the cost model. Nothing is timed."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .config import Config, ceil_div
from .cost import Costs, Work, microseconds, work_of
from .device import Device
from .problem import Problem

COSTS_FILE = Path(__file__).with_name("costs.json")


@dataclass(frozen=True)
class Tuned:
    """A `ChooseConfig`."""

    name: str
    """Of its prices in COSTS_FILE."""
    candidates: Callable[[Problem, Device], Iterable[Config]]
    splits_in_cluster: bool = False

    def __call__(self, problem: Problem, device: Device) -> Config:
        return self.best(problem, device)[1]

    def best(self, problem: Problem, device: Device) -> tuple[float, Config]:
        """The predicted microseconds, and the config."""
        # Heights are multiples of 16, so problems that differ by less can share one search.
        m, n, k = 16 * ceil_div(problem.m, 16), problem.n, problem.k
        layouts = problem.b_transposed, problem.a_transposed
        plain = Problem(m, n, k, problem.dtype, problem.out_dtype, *layouts)
        return _search(self, plain, device)

    def predictions(self, problem: Problem, device: Device) -> Iterator[tuple[float, Config]]:
        costs = prices()[self.name]
        for config in self.candidates(problem, device):
            yield microseconds(self.work(problem, config, device), costs), config

    def work(self, problem: Problem, config: Config, device: Device) -> Work:
        return work_of(problem, config, device, self.splits_in_cluster)


@functools.lru_cache(maxsize=4096)
def _search(tuned: Tuned, problem: Problem, device: Device) -> tuple[float, Config]:
    return min(tuned.predictions(problem, device), key=lambda prediction: prediction[0])


@functools.cache
def prices() -> dict[str, Costs]:
    return {name: Costs(**costs) for name, costs in json.loads(COSTS_FILE.read_text()).items()}

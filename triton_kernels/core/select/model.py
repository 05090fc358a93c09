"""Choosing a kernel's config by the cost model."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..plan import Config
from ..problem import Device, Operand, Problem, ceil_div
from .cost import Prices, copy_microseconds, microseconds
from .work import Work, copies_of, work_of

PRICES_FILE = Path(__file__).with_name("prices.json")

Candidates = Callable[[Problem, Device], Iterable[Config]]


@dataclass(frozen=True)
class CostModel:
    """A `ChooseConfig`."""

    name: str
    """Of its prices in PRICES_FILE."""
    candidates: Candidates
    splits_in_cluster: bool = False
    multicasts: bool = True

    def __call__(self, problem: Problem, device: Device) -> Config:
        return self.best(problem, device)[1]

    def best(self, problem: Problem, device: Device) -> tuple[float, Config]:
        time, config = _search(self, _essentials(problem), device)
        return time, replace(config, bn=config.bn // 2) if problem.is_gated else config

    def predictions(self, problem: Problem, device: Device) -> Iterator[tuple[float, Config]]:
        """In microseconds."""
        prices = load_prices()[self.name]
        for config in self.candidates(problem, device):
            yield microseconds(self.work(problem, config, device), prices), config

    def padding(self, problem: Problem, pads: tuple[bool, ...], device: Device) -> float:
        """The microseconds that it takes to copy those inputs."""
        return copy_microseconds(copies_of(problem, pads, device), load_prices()[self.name])

    def work(self, problem: Problem, config: Config, device: Device) -> Work:
        return work_of(problem, config, device, self.splits_in_cluster, self.multicasts)


def _essentials(problem: Problem) -> Problem:
    """What a choice depends on. Heights are multiples of 16, so closer sizes share a search. A
    gated product counts as a plain one with its two weights side by side.
    """
    m, n, c = 16 * ceil_div(problem.m, 16), problem.n * (1 + problem.is_gated), problem.c
    a, b = (x._replace(name="", pitch=x.alignment // x.dtype.itemsize) for x in problem.inputs[:2])
    return Problem(
        (a._replace(rows=m), b._replace(cols=n)), Operand("", c.dtype, m, n, n, batch=c.batch)
    )


@functools.lru_cache(maxsize=4096)
def _search(model: CostModel, problem: Problem, device: Device) -> tuple[float, Config]:
    return min(model.predictions(problem, device), key=lambda prediction: prediction[0])


@functools.cache
def load_prices(path: Path = PRICES_FILE) -> dict[str, Prices]:
    return {name: Prices(**prices) for name, prices in json.loads(path.read_bytes()).items()}

"""Choosing a kernel's config by the cost model."""

import functools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..plan import Config
from ..problem import LINE, Device, Operand, Problem, ceil_div
from .bound import lower_bound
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
        found = self.best(problem, device)
        assert found is not None
        return found[1]

    def best(
        self, problem: Problem, device: Device, limit: float = math.inf
    ) -> tuple[float, Config] | None:
        """None if no config takes fewer microseconds than `limit`. It prices them in the order of
        a quick lower bound, until that rules out the rest.
        """
        essentials, prices, best = _essentials(problem), load_prices()[self.name], None
        configs = list(self.candidates(essentials, device))
        floor = lower_bound(essentials, device, prices, self.splits_in_cluster)
        for bound, place in sorted((floor(config), place) for place, config in enumerate(configs)):
            if bound >= limit:
                break
            time = microseconds(self.work(essentials, configs[place], device), prices)
            if time < limit:
                limit, best = time, configs[place]
        if best is None:
            return None
        return limit, replace(best, bn=best.bn // 2) if problem.is_gated else best

    def predictions(self, problem: Problem, device: Device) -> Iterator[tuple[float, Config]]:
        """In microseconds."""
        prices = load_prices()[self.name]
        for config in self.candidates(problem, device):
            yield microseconds(self.work(problem, config, device), prices), config

    def padding(self, problem: Problem, pads: tuple[bool, ...], device: Device) -> float:
        """The microseconds that it takes to copy those inputs."""
        m, n, k = rounded_sizes(problem)
        inputs = (
            problem.a._replace(rows=m, cols=k),
            *(x._replace(rows=k, cols=n) for x in problem.inputs[1:]),
        )
        copies = copies_of(Problem(inputs, problem.c), pads, device)
        return copy_microseconds(copies, load_prices()[self.name])

    def work(self, problem: Problem, config: Config, device: Device) -> Work:
        return work_of(problem, config, device, self.splits_in_cluster, self.multicasts)


def rounded_sizes(problem: Problem) -> tuple[int, int, int]:
    """So that close sizes share a search. Heights are multiples of 16. With A transposed, as for a
    weight's gradient, it is K that counts the tokens.
    """
    step = LINE // problem.itemsize if problem.a.transposed else 1
    return 16 * ceil_div(problem.m, 16), problem.n, step * ceil_div(problem.k, step)


def _essentials(problem: Problem) -> Problem:
    """What a choice depends on. A gated product counts as one with both weights side by side."""
    (m, n, k), c = rounded_sizes(problem), problem.c
    n *= 1 + problem.is_gated
    a, b = (x._replace(name="", pitch=x.alignment // x.dtype.itemsize) for x in problem.inputs[:2])
    inputs = a._replace(rows=m, cols=k), b._replace(rows=k, cols=n)
    return Problem(inputs, Operand("", c.dtype, m, n, n, batch_dims=c.batch_dims))


@functools.cache
def load_prices(path: Path = PRICES_FILE) -> dict[str, Prices]:
    return {name: Prices(**prices) for name, prices in json.loads(path.read_bytes()).items()}

"""Choosing a kernel's config by the cost model."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..plan import Config
from ..problem import LINE, Device, Epilogue, Operand, Problem, ceil_div
from .bound import lower_bound
from .correction import features_of, load_correction
from .cost import copy_microseconds, microseconds
from .prices import prices_for
from .work import Work, copies_of, work_of

Candidates = Callable[[Problem, Device], Iterable[Config]]

_CORRECTED, _MARGIN = 32, 1.15
"""So many of the cheapest configs, if they are within this factor of the first."""


@dataclass(frozen=True)
class CostModel:
    """A `ChooseConfig`."""

    name: str
    """Of its prices."""
    candidates: Candidates
    splits_in_cluster: bool = False
    whole_strips: bool = False
    """Its ring has room for those, even if a tile is lower."""
    own_prices: Any = None
    """In place of the GPU's, to try them out."""

    def __call__(self, problem: Problem, device: Device) -> Config:
        if not (found := self.best(problem, device)):
            raise ValueError(f"has no tile for this type on {device.arch}")
        return found[1]

    def best(
        self, problem: Problem, device: Device, limit: float = math.inf
    ) -> tuple[float, Config] | None:
        """None if no config takes fewer microseconds than `limit`. It prices them in the order of
        a quick lower bound, until that rules out the rest, and then corrects the cheapest.
        """
        essentials, prices = essentials_of(problem), self.prices(device)
        configs, priced, cheapest = list(self.candidates(essentials, device)), [], limit
        floor = lower_bound(essentials, device, prices, self.splits_in_cluster)
        for bound, place in sorted((floor(config), place) for place, config in enumerate(configs)):
            if bound >= cheapest:
                break
            work = self.work(essentials, configs[place], device)
            priced.append((time := microseconds(work, prices), place, work))
            cheapest = min(cheapest, time)
        corrected = [
            (time * self._factor(essentials, configs[place], work), place)
            for time, place, work in sorted(priced)[:_CORRECTED]
            if time < cheapest * _MARGIN
        ]
        time, place = min(corrected, default=(limit, 0))
        if time >= limit:
            return None
        best = configs[place]
        return time, replace(best, bn=best.bn // 2) if problem.is_gated else best

    def predict(self, problem: Problem, config: Config, device: Device) -> float:
        """In microseconds."""
        work = self.work(problem, config, device)
        return float(self.prices(device).microseconds(work)) * self._factor(problem, config, work)

    def predictions(self, problem: Problem, device: Device) -> Iterator[tuple[float, Config]]:
        return ((self.predict(problem, x, device), x) for x in self.candidates(problem, device))

    def features(self, problem: Problem, config: Config, work: Work) -> tuple[float, ...]:
        return features_of(problem, config, work, self.name)

    def _factor(self, problem: Problem, config: Config, work: Work) -> float:
        features = self.features(problem, config, work)
        return load_correction().factor(features) if features else 1.0

    def padding(self, problem: Problem, pads: tuple[bool, ...], device: Device) -> float:
        """The microseconds that it takes to copy those inputs."""
        m, n, k = rounded_sizes(problem)
        inputs = (
            problem.a._replace(rows=m, cols=k),
            *(x._replace(rows=k, cols=n) for x in problem.inputs[1:]),
        )
        copies = copies_of(Problem(inputs, problem.c), pads, device)
        return copy_microseconds(copies, self.prices(device))

    def prices(self, device: Device) -> Any:
        return self.own_prices or prices_for(device.name).by_kernel[self.name]

    def work(self, problem: Problem, config: Config, device: Device) -> Work:
        return work_of(problem, config, device, self.splits_in_cluster, self.whole_strips)


def rounded_sizes(problem: Problem) -> tuple[int, int, int]:
    """So that close sizes share a search. Heights are 8, or multiples of 16. With A transposed, as
    for a weight's gradient, it is K that counts the tokens.
    """
    step = LINE // problem.itemsize if problem.a.transposed else 1
    m = 8 if problem.m <= 8 else 16 * ceil_div(problem.m, 16)
    return m, problem.n, step * ceil_div(problem.k, step)


def essentials_of(problem: Problem, exact_below: int = 0) -> Problem:
    """What a choice depends on. A gated product counts as one with both weights side by side."""
    (m, n, k), c = rounded_sizes(problem), problem.c
    m, n = problem.m if problem.m < exact_below else m, n * (1 + problem.is_gated)
    a, b = (x._replace(name="", pitch=x.alignment // x.dtype.itemsize) for x in problem.inputs[:2])
    inputs = a._replace(rows=m, cols=k), b._replace(rows=k, cols=n)
    c, fused = Operand("", c.dtype, m, n, n, batch_dims=c.batch_dims), problem.epilogue
    is_read = fused.residual or (fused.up and not problem.is_gated)
    return Problem(inputs, c, Epilogue(residual=c if is_read else None))

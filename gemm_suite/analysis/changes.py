"""How each benchmark's time changed from one saved run to another."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from .runs import Key, Run, Timing

LEAST_NOISE = 0.02
"""Times differ by this much between runs, however steady the samples of each are."""


@dataclass(frozen=True)
class Change:
    key: Key
    before: Timing
    now: Timing

    @property
    def slowdown(self) -> float:
        """Of the median time. Below 0 it got faster."""
        return self.now.seconds / self.before.seconds - 1

    @property
    def noise(self) -> float:
        spreads = (x.stats.get("iqr", 0) / x.seconds for x in (self.before, self.now))
        return max(LEAST_NOISE, math.hypot(*spreads))

    @property
    def is_noise(self) -> bool:
        return abs(self.slowdown) <= self.noise


def changes(old: Run, new: Run) -> list[Change]:
    """Of the benchmarks that both timed, the worst first."""
    both = (Change(x, old.timings[x], new.timings[x]) for x in new.timings if x in old.timings)
    return sorted(both, key=lambda change: -change.slowdown)


def differing_conditions(old: Run, new: Run) -> Iterator[str]:
    """What else than the kernels can have changed the times."""
    before, now = (_conditions(run) for run in (old, new))
    for name in before | now:
        if before.get(name) != now.get(name):
            was, became = (x.get(name) or "unknown" for x in (before, now))
            yield f"{name} was {was}, and is now {became}"


def _conditions(run: Run) -> dict[str, object]:
    gpu = run.gpu
    return {
        "the GPU": gpu.name,
        "its power limit in W": gpu.power_limit_watts,
        "its highest clock in MHz": gpu.max_sm_clock_mhz,
        "the driver": gpu.driver,
        **run.versions,
    }

"""Where a deeper pipeline leaves room for fewer blocks on an SM, and what the model made of it."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..naming import duration
from .findings import Outcomes, described
from .saved import Timed
from .space import Point

_CLEARLY_SLOWER = 1.03


class _Deepening(NamedTuple):
    any_depth: Point
    depths: tuple[int, int]
    before: Timed
    after: Timed

    @property
    def measured(self) -> float:
        return self.after.seconds / self.before.seconds

    @property
    def predicted(self) -> float:
        return self.after.predicted_seconds / self.before.predicted_seconds

    def __str__(self) -> str:
        (shallow, deep), before, after = self.depths, self.before, self.after
        return (
            f"{described(self.any_depth)}, from {shallow} to {deep} stages and so from "
            f"{before.blocks_per_sm} blocks to {after.blocks_per_sm}. "
            f"Measured: {duration(before.seconds)} to {duration(after.seconds)}. Predicted: "
            f"{duration(before.predicted_seconds)} to {duration(after.predicted_seconds)}."
        )


def deeper_and_slower(outcomes: Outcomes) -> Iterator[str]:
    """Paragraphs, or none if no such pipeline was clearly slower."""
    pairs = list(_with_fewer_blocks(outcomes))
    if not (slower := [pair for pair in pairs if pair.measured >= _CLEARLY_SLOWER]):
        return
    foreseen = [pair for pair in slower if pair.predicted >= _CLEARLY_SLOWER]
    missed = [pair for pair in slower if pair.predicted < _CLEARLY_SLOWER]
    false_alarms = sum(pair.predicted >= _CLEARLY_SLOWER for pair in pairs) - len(foreseen)
    yield (
        f"A deeper pipeline can leave room for fewer blocks on an SM. In {len(slower)} of "
        f"{len(pairs)} such pairs of depths, it was slower by {_CLEARLY_SLOWER - 1:.0%} or more. "
        f"The model predicted that for {len(foreseen)} of them, "
        f"and wrongly for {false_alarms} more."
    )
    if foreseen:
        clearest = max(foreseen, key=lambda x: (min(x.measured, x.predicted), x.measured))
        yield f"The clearest loss that it predicted: {clearest}"
    if missed:
        yield f"The largest that it missed: {max(missed, key=lambda pair: pair.measured)}"


def _with_fewer_blocks(outcomes: Outcomes) -> Iterator[_Deepening]:
    series: defaultdict[Point, dict[int, Timed]] = defaultdict(dict)
    for point, outcome in outcomes.items():
        if isinstance(outcome, Timed):
            any_depth = replace(point, config=replace(point.config, stages=1))
            series[any_depth][point.config.stages] = outcome
    for any_depth, timed in series.items():
        for shallow, deep in itertools.combinations(sorted(timed), 2):
            if (timed[deep].blocks_per_sm or 0) < (timed[shallow].blocks_per_sm or 0):
                yield _Deepening(any_depth, (shallow, deep), timed[shallow], timed[deep])

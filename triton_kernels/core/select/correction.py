"""What the prices leave out: a small neural network, fitted to their errors, scales a prediction.

It is a smooth function of what `features_of` counts. Each hidden unit saturates, so the factor is
bounded on a problem or a GPU unlike those that it saw.
"""

import functools
import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..plan import Config
from ..plan.config import AFTER_MAIN_LOOP, AT_START
from ..problem import LINE, Problem
from .work import Work

CORRECTION_FILE = Path(__file__).with_name("correction.json")
_TILE_STEP_US, _LAUNCH_US = 0.6, 2.0


class Correction:
    """`hidden` has each unit's weights. With no units, it changes nothing."""

    def __init__(self, hidden: Sequence[Sequence[float]] = (), output: Sequence[float] = ()):
        self.hidden, self.output = np.array(hidden), np.array(output)

    def factor(self, features: Sequence[float]) -> float:
        return math.exp(self.output @ np.tanh(self.hidden @ features)) if self.output.size else 1.0

    def as_json(self) -> str:
        return json.dumps({name: x.tolist() for name, x in vars(self).items()})


@functools.cache
def load_correction() -> Correction:
    return Correction(**json.loads(CORRECTION_FILE.read_bytes()))


def features_of(problem: Problem, config: Config, w: Work, kernel: str) -> tuple[float, ...]:
    """Each is about 1 at most. They do not depend on the prices, so `tune` can change those."""
    steps, (down, across), log = w.waves * w.steps, config.grid(problem), math.log
    multiplying, in_dram = _TILE_STEP_US * w.mma * steps, w.read_us + w.write_us
    ideal = _LAUNCH_US + max(multiplying, in_dram)
    per_step, a, b = steps / ideal, problem.a.alignment, problem.b.alignment
    bm, bn, cluster = config.bm, config.bn, config.cluster
    return (
        1.0,
        *(log(ideal) / 2 - 1.5, log(w.waves), log(w.steps) / 2 - 1.5, 2 * w.busy - 1.5),
        *(log(w.stages) - 2, log(w.accumulators) / 1.5 + 1, log(bm / bn) / 1.5),
        *(log(down) / 2, log(across) / 2 - 1.5, problem.m <= bm),
        *(2 * multiplying / ideal - 1, 2 * in_dram / ideal - 1, 3 * w.write_us / ideal),
        *(min(3 * w.reread_us / ideal, 3), 2 * (w.overhang_a + w.overhang_b) * per_step),
        *(w.loaded_a * per_step, w.loaded_b * per_step, w.in_gpc * per_step),
        *(min(w.hot * per_step / 4, 3), w.exposed / w.accumulators),
        *(a < LINE, a < 32, b < LINE, b < 32, problem.b.transposed),
        *(w.stores_off_sector, w.stores_off_line, w.narrow_stores),
        *(log(config.cluster_m), log(config.cluster_n), log(config.splits)),
        *(w.starts_late, config.trigger == AFTER_MAIN_LOOP, w.holds_back, w.shares_its_sm),
        *(config.bk * problem.itemsize > LINE, w.has_two_parts, w.has_three_warpgroups),
        *(config.warps == 4, kernel.startswith("triton"), config.splits > w.cluster + 1),
        *(problem.a.transposed, config.swapped, config.trigger == AT_START, w.is_crowded),
        *(cluster == 1, cluster >= 4, cluster >= 8, w.shares_a, w.shares_b, w.is_split),
        *(w.waves == 1, w.waves == 2, w.busy > 0.9, w.busy <= 0.5, w.stages <= 3, w.stages <= 4),
        *(log(bm / 128), log(bn / 128), bm % 64 == 0, bn % 64 == 0),
        *(down == 2, min(down, 8) / 4 - 1, min(across, 8) / 4 - 1),
        *(4 - 4 * problem.m * problem.n / (down * across * bm * bn), log(w.mma) + 1),
        *(log(w.slab) + 0.5, log(w.slab * w.stages) - 1, w.operand_reads / w.mma / 2 - 1),
        *(w.narrow_reads, min(w.drifting_reads, 2), min(w.steps / w.stages, 3) - 1.5),
        min(w.partials_us / (_LAUNCH_US + w.read_us), 2),
    )

"""Short sweeps to fit prices to. They leave out 4096³ and a third of the configs, for judging."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.analysis.sweep.prediction import work
from gemm_suite.analysis.sweep.saved import SUFFIX, Timed, load_sweep
from gemm_suite.analysis.sweep.space import (
    BACKENDS,
    Point,
    model_of,
    points,
    problem_of,
    why_impossible,
)

from .explorer import Explorer
from .fit import Observation
from .journal import open_journal, present_conditions

HOPPER = ARCHITECTURES[90]
SHAPES = (
    (3072, 3072, 3072),
    (1024, 1024, 1024),
    (5120, 6144, 3584),
    (8192, 3072, 768),
    (2048, 2048, 8192),
    (2048, 2048, 2048),
    (512, 4096, 4096),
    (1536, 12288, 4096),
    (8192, 8192, 2048),
    (256, 8192, 6144),
)
_FITTED_SHARE = 2 / 3


def in_any_order(point: Point) -> object:
    """What the tile orders of one config have in common."""
    return point.kernel, replace(point.config, group_m=1), point.out_vector


def sweep_into(folder: Path) -> Iterator[None]:
    """Each shape gets each config in one order. Yields as it goes. Running it again resumes."""
    chosen = list(_chosen_orders())
    for turn, shape in enumerate(SHAPES):
        path = folder / f"{'x'.join(map(str, shape))}{SUFFIX}"
        with open_journal(path, present_conditions(shape)) as journal:
            explorer = Explorer(shape, HOPPER, journal, best=None)
            explorer.rank(orders[(i + turn) % len(orders)] for i, orders in enumerate(chosen))
            yield from explorer.compile()
            yield from explorer.time(pairs=1)


def load(path: Path) -> list[Observation]:
    """Of the kernels that only a sweep explores."""
    sweep = load_sweep(path)
    gpu, problem = sweep.conditions.gpu, problem_of(sweep.conditions.shape)
    if "H100" not in gpu.name or gpu.sm_count != HOPPER.device.sm_count:
        raise ValueError(f"{path} is from the {gpu.name}, and prices are fitted on an H100 SXM")
    return [
        Observation(x.kernel, x.kernel, problem, work(x, problem, HOPPER), outcome.seconds * 1e6)
        for x, outcome in sweep.outcomes.items()
        if isinstance(outcome, Timed) and not model_of(x.kernel)
    ]


def _chosen_orders() -> Iterator[list[Point]]:
    """For each config to time, its points."""
    problem, rng = problem_of(SHAPES[0]), random.Random(0)
    for backend in BACKENDS:
        orders = defaultdict(list)
        for point in points(backend, problem, HOPPER.device):
            if not (model_of(point.kernel) or why_impossible(point, problem, HOPPER.device)):
                orders[in_any_order(point)].append(point)
        yield from rng.sample(list(orders.values()), round(_FITTED_SHARE * len(orders)))

"""Short sweeps to fit prices to. They leave out 4096³ and a third of the configs, for judging."""

import functools
import random
from collections import defaultdict, deque
from contextlib import ExitStack
from dataclasses import replace

from gemm_suite.analysis.runs import Untimed
from gemm_suite.analysis.sweep.prediction import is_calibrated, predicted_seconds
from gemm_suite.analysis.sweep.saved import SUFFIX, Timed
from gemm_suite.analysis.sweep.space import BACKENDS, points, problem_of, tuning_of, why_impossible
from gemm_suite.measuring.sweeping.isolation import Failure, run_isolated
from gemm_suite.measuring.sweeping.journal import open_journal, present_conditions
from gemm_suite.measuring.sweeping.tasks import Compiler, Fits, Timer
from gemm_suite.references.nvcc import compile_jobs
from tests.calibration.sweeps import HOPPER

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
_SECONDS_EACH = 120


def in_any_order(point):
    """What the tile orders of one config have in common."""
    return point.kernel, replace(point.config, group_m=1), point.out_vector


def chosen_orders():
    """For each config to time, its points."""
    problem, orders = problem_of(SHAPES[0]), defaultdict(lambda: defaultdict(list))
    for point in (x for backend in BACKENDS for x in points(backend, problem, HOPPER.device)):
        is_priced_here = not tuning_of(point.backend, point.stage)
        if is_priced_here and not why_impossible(point, problem, HOPPER.device):
            orders[point.kernel][in_any_order(point)].append(point)
    rng = random.Random(0)
    for own in orders.values():
        yield from rng.sample(list(own.values()), round(_FITTED_SHARE * len(own)))


def sweep_into(folder):
    """Each shape gets each config in one order. Running it again resumes."""
    chosen = list(chosen_orders())
    planned = [
        (shape, orders[(i + turn) % len(orders)])
        for turn, shape in enumerate(SHAPES)
        for i, orders in enumerate(chosen)
    ]
    compiler = functools.partial(Compiler, problem_of(SHAPES[0]), HOPPER)
    to_compile = deque(point for orders in chosen for point in orders)
    fits = dict(run_isolated(compiler, to_compile, compile_jobs(), _SECONDS_EACH))
    with ExitStack() as files:
        journals = {shape: files.enter_context(_journal(folder, shape)) for shape in SHAPES}
        waiting = deque(
            (shape, point)
            for shape, point in planned
            if isinstance(fits[point], Fits) and point not in journals[shape].outcomes
        )
        timers = functools.partial(_Timers, functools.partial(Timer, pairs=1))
        for (shape, point), answer in run_isolated(timers, waiting, 1, _SECONDS_EACH):
            journals[shape].record(point, _outcome(shape, point, answer, fits[point]))
            print(f"\r{len(waiting):4} configs left", end="", flush=True)
    print(f"\nSaved in {folder}")


def _journal(folder, shape):
    path = folder / f"{'x'.join(map(str, shape))}{SUFFIX}"
    return open_journal(path, present_conditions(shape))


def _outcome(shape, point, answer, fits):
    if isinstance(answer, Failure):
        return Untimed("failed", answer.why)
    predicted = predicted_seconds(point, problem_of(shape), HOPPER)
    return Timed(*answer, predicted, is_calibrated(point, HOPPER), *fits)


class _Timers:
    """One process goes through all the shapes."""

    def __init__(self, make_timer):
        self._timer_for = functools.lru_cache(maxsize=1)(make_timer)

    def __call__(self, item):
        shape, point = item
        return self._timer_for(shape)(point)

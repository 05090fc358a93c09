"""Checks and times thousands of configs. A sample is far shorter than the benchmark's."""

import functools
import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.measuring.check import ProductChecker
from gemm_suite.measuring.isolation import process_context
from gemm_suite.measuring.timing import capture, empty_cache_and_spin, replay_seconds
from gemm_suite.measuring.workload import Workload
from gemm_suite.references.nvcc import compile_jobs
from gemm_suite.registry.public import MODELLED
from gemm_suite.triton_kernels.core.problem import Device, Problem
from gemm_suite.triton_kernels.core.select.copies import possible_pads, staged

from .samples import Sample, problem_of
from .tasks import GPU

_SAMPLE_MICROSECONDS = 1200  # it takes several launches for blocks to land out of order
_SPIN_CYCLES = 400_000
_FAVOURITES = 5
_KINDS: Sequence[Callable[[Sample], object]] = (
    lambda sample: (sample.kernel, sample.pads, sample.config.dependent_launch),
    lambda sample: (sample.config.cluster_m, sample.config.cluster_n),
    lambda sample: (sample.config.bn, sample.config.bk),
    lambda sample: (sample.config.stages <= 4, sample.config.dependent_launch),
)


def random_problems(seed: int, count: int) -> Iterator[Problem]:
    """Like the benchmark's random set, but also with round sizes, and smaller and deeper."""
    rng = random.Random(seed)

    def size(low: int, high: int, multiple: int) -> int:
        return multiple * max(1, round(float(low * (high / low) ** rng.random()) / multiple))

    for index in range(count):
        if index % 8 == 0:
            sizes = size(8, 1024, 16), size(32, 2048, 32), size(32, 131072, 32)
        elif index % 8 < 4:
            m = size(8, 16384, 16)
            sizes = m - m % 128 or m, size(512, 32768, 256), size(512, 16384, 256)
        else:
            m = size(1, 16384, 1)
            sizes = m - m % 16 or m, size(256, 16384, 8), size(256, 16384, 8)
        yield problem_of(*sizes, b_transposed=rng.random() < 0.6)


def worth_timing(problem: Problem, device: Device) -> Iterator[Sample]:
    """A back end's favourites, the best of each other kind that has a chance, and one outsider.
    They hold predicted times.
    """
    rng, by_backend = random.Random(repr(problem)), defaultdict(list)
    for (name, kernel), pads in itertools.product(MODELLED.items(), possible_pads(problem)):
        model: Any = kernel.choose_config
        copying = model.padding(problem, pads, device)
        for multiplying, config in model.predictions(staged(problem, kernel.needs, pads), device):
            sample = Sample(name, problem, config, device, pads, copying + multiplying)
            by_backend[sample.backend].append(sample)
    for samples in by_backend.values():
        ranked = sorted(dict.fromkeys(samples), key=lambda sample: sample.microseconds)
        likely = [each for each in ranked if each.microseconds < 1.2 * ranked[0].microseconds]
        chosen = [*ranked[:_FAVOURITES], rng.choice(ranked[: 2 * len(likely)])]
        for kind in _KINDS:
            chosen += {kind(each): each for each in reversed(likely)}.values()
        yield from dict.fromkeys(chosen)


def measure(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Yields them with measured times. Other processes compile ahead of the GPU."""
    pool = ProcessPoolExecutor(max(1, compile_jobs() - 2), process_context())
    try:
        for sample in pool.map(_compile, samples):
            yield sample._replace(microseconds=_check_and_time(sample))
    finally:
        pool.shutdown(cancel_futures=True)


def _compile(sample: Sample) -> Sample:
    compile_plan(sample.plan())
    return sample


@functools.lru_cache(maxsize=1)
def _bench(problem: Problem) -> tuple[Any, ProductChecker]:
    torch.cuda.empty_cache()  # only this frees the workspaces of old graphs
    operands = functools.cache(Workload(problem, GPU).operands)
    (a, b), _ = operands(0)
    return operands, ProductChecker(a, b, a.dtype)


def _check_and_time(sample: Sample) -> float:
    (operands, checker), launch = _bench(sample.problem), sample.plan().launch(GPU)

    def run(turn: int) -> None:
        (a, b), out = operands(turn)
        launch.run({"a": a, "b": b, "out": out})

    out = operands(0)[1].fill_(torch.nan)
    run(0)
    checker.compare(out)
    launches = min(max(round(_SAMPLE_MICROSECONDS / sample.microseconds), 3), 64)
    graph, seconds = capture(run, launches, GPU), []
    for _ in range(2):
        if sample.microseconds > 100:  # or the GPU would reach its power cap
            time.sleep(1.5e-6 * launches * sample.microseconds)
        empty_cache_and_spin(GPU, _SPIN_CYCLES)
        seconds.append(replay_seconds(graph))
    return min(seconds) / launches * 1e6

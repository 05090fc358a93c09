"""Checks and times thousands of configs. A sample is far shorter than the benchmark's."""

import functools
import itertools
import math
import random
import signal
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing, suppress
from typing import Any

import torch

from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.measuring.check import ProductChecker
from gemm_suite.measuring.isolation import process_context
from gemm_suite.measuring.timing import (
    SAMPLE_SECONDS,
    capture,
    empty_cache_and_spin,
    replay_seconds,
)
from gemm_suite.measuring.workload import Workload
from gemm_suite.references.nvcc import compile_jobs
from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.core.problem import Device, Problem, describe_device
from gemm_suite.triton_kernels.core.select.copies import possible_pads, staged
from gemm_suite.triton_kernels.core.select.library import Library

from .samples import Sample, problem_of
from .tasks import GPU

_SAMPLE_MICROSECONDS = 1200  # it takes several launches for blocks to land out of order
_SPIN_CYCLES = 400_000
_FAVOURITES = 5
_AHEAD = 16  # samples for each compiling process
_MOST_MULTIPLICATIONS = {2: 2**37, 4: 2**35}
"""By the size of an element."""
_KINDS: Sequence[Callable[[Sample], object]] = (
    lambda sample: (sample.kernel, sample.pads, sample.config.trigger),
    lambda sample: (sample.config.cluster_m, sample.config.cluster_n),
    lambda sample: (sample.config.swapped, -(-sample.config.across_strips // 64), sample.config.bk),
    lambda sample: (sample.config.bm // 64, sample.config.splits > 1, sample.config.slices),
    lambda sample: min(sample.config.stages, 5),
)


def random_problems(seed: int, count: int) -> Iterator[Problem]:
    """Like the benchmark's random set, but also with round sizes, smaller and deeper, with every
    side long, and with A transposed, as for a weight's gradient.
    """
    rng = random.Random(seed)

    def size(low: int, high: int, multiple: int) -> int:
        return multiple * max(1, round(float(low * (high / low) ** rng.random()) / multiple))

    for index in range(count):
        a_transposed = index % 16 in (3, 11, 12)
        if a_transposed:
            multiple = 8 if index % 16 == 12 else 256
            sizes = size(256, 16384, multiple), size(256, 16384, multiple), size(256, 16384, 16)
        elif index % 16 == 15:
            sizes = size(2048, 16384, 16), size(2048, 16384, 8), size(2048, 16384, 8)
        elif index % 8 == 0:
            sizes = size(8, 1024, 16), size(32, 2048, 32), size(32, 131072, 32)
        elif index % 8 < 4:
            m = size(8, 16384, 16)
            sizes = m - m % 128 or m, size(512, 32768, 256), size(512, 16384, 256)
        else:
            m = size(1, 16384, 1)
            sizes = m - m % 16 or m, size(256, 16384, 8), size(256, 16384, 8)
        b_transposed = rng.random() < (0.15 if a_transposed else 0.6)
        yield problem_of(*sizes, b_transposed, a_transposed=a_transposed)


def mixed_problems(seed: int, count: int, device: Device) -> Iterator[Problem]:
    """Every third is in fp32. None is so large that a slow GPU would take long to check it."""
    half = torch.bfloat16 if device.capability >= 80 else torch.float16
    sizes = ((x.m, x.n, x.k, x.b.transposed) for x in random_problems(seed, 4 * count))
    for dtype in itertools.islice(itertools.cycle((half, half, torch.float32)), count):
        most = _MOST_MULTIPLICATIONS[dtype.itemsize]
        yield problem_of(*next(x for x in sizes if math.prod(x[:3]) <= most), dtype)


def worth_timing(
    problem: Problem, choosers: Mapping[str, tuple[Library, Device]]
) -> Iterator[Sample]:
    """A back end's favourites, the best of each other kind that has a chance, and one outsider.
    They hold predicted times.
    """
    rng = random.Random(repr(problem))
    for library, device in choosers.values():
        samples = _predicted(library, problem, device)
        ranked = sorted(dict.fromkeys(samples), key=lambda sample: sample.microseconds)
        likely = [each for each in ranked if each.microseconds < 1.2 * ranked[0].microseconds]
        chosen = [*ranked[:_FAVOURITES], rng.choice(ranked[: 2 * len(likely)])]
        # Or a kernel whose prices are too high would never be timed.
        possible = [each for each in ranked if each.microseconds < 3 * ranked[0].microseconds]
        chosen += {_coarse_kind(each): each for each in reversed(possible)}.values()
        for kind in _KINDS:
            chosen += {kind(each): each for each in reversed(likely)}.values()
        yield from dict.fromkeys(chosen)


def _predicted(library: Library, problem: Problem, device: Device) -> Iterator[Sample]:
    for kernel, pads in itertools.product(
        _rivals(library, problem, device), possible_pads(problem)
    ):
        model: Any = kernel.choose_config
        copying = model.padding(problem, pads, device)
        for multiplying, config in model.predictions(staged(problem, kernel.needs, pads), device):
            yield Sample(model.name, problem, config, device, pads, copying + multiplying)


def _coarse_kind(sample: Sample) -> object:
    """The kernel for large fp32 products has only a few tiles, and is rarely a favourite."""
    return sample.kernel, sample.config if sample.kernel.endswith("large_fp32") else None


def _rivals(library: Library, problem: Problem, device: Device) -> Iterator[Kernel]:
    """The kernels that the library weighs against each other."""
    kind = type(library.select(problem, device).kernel.choose_config)
    for kernel in (route.kernel for route in library.routes if route.serves(problem, "ieee")):
        if type(kernel.choose_config) is kind:
            with suppress(ValueError):  # it is not for this GPU
                kernel.needs.accept(staged(problem, kernel.needs), device)
                yield kernel


def measure(samples: Iterable[Sample]) -> Generator[Sample, None, None]:
    """Yields them with measured times."""
    try:
        with closing(compiled_ahead(samples)) as compiled:
            for sample in compiled:
                yield sample._replace(microseconds=_check_and_time(sample))
    finally:
        _bench.cache_clear()


def compiled_ahead(samples: Iterable[Sample]) -> Generator[Sample, None, None]:
    """Yields each once other processes have compiled it."""
    jobs, gpu = max(1, compile_jobs() - 2), describe_device(GPU)
    pool = ProcessPoolExecutor(
        jobs, process_context(), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )
    started: deque[Future[Sample]] = deque()
    try:
        for sample in samples:
            started.append(pool.submit(_compile, sample, gpu))
            if len(started) > _AHEAD * jobs:
                yield started.popleft().result()
        yield from (each.result() for each in started)
    finally:
        pool.shutdown(cancel_futures=True)


def _compile(sample: Sample, gpu: Device) -> Sample:
    compile_plan(sample.plan(), gpu)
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
    fewest = min(3, max(1, int(1e6 * SAMPLE_SECONDS / sample.microseconds)))
    launches = min(max(round(_SAMPLE_MICROSECONDS / sample.microseconds), fewest), 64)
    graph, seconds = capture(run, launches, GPU), []
    for _ in range(2):
        if sample.microseconds > 100:  # or the GPU would reach its power cap
            time.sleep(1.5e-6 * launches * sample.microseconds)
        empty_cache_and_spin(GPU, _SPIN_CYCLES)
        seconds.append(replay_seconds(graph))
    return min(seconds) / launches * 1e6

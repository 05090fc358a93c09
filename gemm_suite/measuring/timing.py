"""GPU time per launch, from replays of a CUDA graph. docs/method.md gives the reasons."""

import functools
import math
import random
import statistics
import time
from collections.abc import Callable, Sequence

import torch

from .workload import l2_bytes

SAMPLE_SECONDS = 4e-3
_REST_SECONDS = 20e-3
_SPIN_CYCLES = 1_000_000

_SETTLING_SECONDS = 0.5
_SUSTAINED_SECONDS = 1.0  # at the cap, the clock swings up and down about twice a second

_ROUNDS = 9
_SUSTAINED_ROUNDS = 3
_SECONDS_PER_KERNEL = 0.5


class Replay:
    """Up to 4 ms of launches in a graph. `launch` gets the turn, which counts down to 0."""

    def __init__(self, launch: Callable[[int], object], device: torch.device) -> None:
        self._device = device
        self._launch = launch  # it holds the tensors, of which a graph knows only the addresses
        warm_up(launch, device)
        self._capture(launch, 1)
        self._rough_seconds = self.sample()
        if (launches := int(SAMPLE_SECONDS / self._rough_seconds)) > 1:
            self._capture(launch, launches)

    @property
    def rounds(self) -> int:
        """How many samples to take. Slow kernels get fewer."""
        return min(_ROUNDS, int(_SECONDS_PER_KERNEL / self._rough_seconds) + 2)

    def sample(self) -> float:
        """Seconds per launch."""
        torch.cuda.synchronize(self._device)
        time.sleep(_REST_SECONDS)
        empty_cache_and_spin(self._device, _SPIN_CYCLES)
        return replay_seconds(self._graph) / self.launches

    def sustained_sample(self) -> float:
        """Seconds per launch, once the clock has settled at what this kernel's power allows."""
        settled = time.perf_counter() + _SETTLING_SECONDS
        replays = math.ceil(_SUSTAINED_SECONDS / replay_seconds(self._graph))
        while time.perf_counter() < settled:
            replay_seconds(self._graph, replays)
        return replay_seconds(self._graph, replays) / replays / self.launches

    def _capture(self, launch: Callable[[int], object], launches: int) -> None:
        self.launches, self._graph = launches, capture(launch, launches, self._device)


def warm_up(launch: Callable[[int], object], device: torch.device) -> None:
    """Compiling, and cuBLAS's workspace for this stream, must come before a capture."""
    torch.cuda.synchronize(device)
    with torch.cuda.stream(_capture_stream(device)):
        launch(0)


def capture(
    launch: Callable[[int], object], launches: int, device: torch.device
) -> torch.cuda.CUDAGraph:
    torch.cuda.synchronize(device)
    graph = torch.cuda.CUDAGraph()
    # Not torch.cuda.graph, which empties the allocator's cache each time.
    with torch.cuda.stream(_capture_stream(device)):
        graph.capture_begin()
        try:
            for turn in reversed(range(launches)):
                launch(turn)
        finally:
            graph.capture_end()
    graph.replay()  # the first replay uploads the graph
    return graph


def empty_cache_and_spin(device: torch.device, cycles: int) -> None:
    # A graph of small launches may not reach the end of the rotation. Reading, unlike writing,
    # evicts its inputs without leaving dirty lines for the kernel to pay for.
    _cache_filler(device).sum()
    torch.cuda._sleep(cycles)  # busy until the host has queued what follows


def replay_seconds(graph: torch.cuda.CUDAGraph, replays: int = 1) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(replays):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


class PairedTiming:
    """Samples a kernel beside the reference, so that drift cancels in their ratio."""

    def __init__(self, kernel: Replay, reference: Replay, sustained: bool) -> None:
        self._kernel, self._reference, self._sustained = kernel, reference, sustained
        self._shuffler = random.Random(0)
        self.ratios: list[float] = []
        self.reference_seconds: list[float] = []

    def rounds(self, at_least: int) -> int:
        """A sustained sample is itself an average over many replays."""
        return _SUSTAINED_ROUNDS if self._sustained else max(self._kernel.rounds, at_least)

    def sample(self) -> float:
        """Take one pair. Returns the kernel's seconds per launch."""
        order = self._shuffler.sample([self._kernel, self._reference], 2)
        seconds = {x: x.sustained_sample() if self._sustained else x.sample() for x in order}
        self.reference_seconds.append(seconds[self._reference])
        self.ratios.append(seconds[self._reference] / seconds[self._kernel])
        return seconds[self._kernel]


def fastest(replays: Sequence[Replay]) -> int:
    """The index of the fastest. The slower half drops out after each round of samples."""
    samples: dict[int, list[float]] = {index: [] for index in range(len(replays))}
    field = list(samples)
    while len(field) > 1:
        for index in field:
            samples[index].append(replays[index].sample())
        field.sort(key=lambda index: statistics.median(samples[index]))
        del field[(len(field) + 1) // 2 :]
    return field[0]


class GpuClock:
    """A timer for pytest-benchmark that moves only by measured GPU time."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def gpu_seconds(self) -> float:
        return self._seconds

    def advance(self, seconds: float) -> None:
        self._seconds += seconds


@functools.cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@functools.cache
def _cache_filler(device: torch.device) -> torch.Tensor:
    return torch.ones(2 * l2_bytes(device) // 4, dtype=torch.float32, device=device)

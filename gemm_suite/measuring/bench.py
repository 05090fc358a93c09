"""Everything between a contender and its first sample: checking it, and finding its best form."""

import functools
import math
import statistics
from collections import deque
from dataclasses import dataclass
from typing import Any

import torch

from gemm_suite.registry.contenders import COPY, COPY_OF_AS_MUCH, Contender
from gemm_suite.triton_kernels.core.functions.standalone import Standalone
from gemm_suite.triton_kernels.core.problem import ALL_NAMES

from .check import Checker
from .jobs import Job
from .timing import PairedTiming, Replay, fastest
from .workload import Workload, l2_bytes, workload_bytes


class Untimeable(ValueError):
    """The job does not fit the GPU, or the kernel or its reference refuses it."""


@dataclass(frozen=True)
class Measurement:
    seconds: list[float]
    """Per launch, in each sample."""
    figures: dict[str, object]


@dataclass(frozen=True)
class Trial:
    """A kernel that passed its check, ready to be sampled."""

    config: str
    error: float
    replay: Replay
    timing: PairedTiming

    def measure(self, min_rounds: int) -> Measurement:
        seconds = [self.timing.sample() for _ in range(self.timing.rounds(min_rounds))]
        return Measurement(seconds, self.figures())

    def figures(self) -> dict[str, object]:
        low, ratio, high = statistics.quantiles(self.timing.ratios, n=4, method="inclusive")
        return {
            "config": self.config,
            "error": self.error,
            "ratio": ratio,
            "ratio_quartiles": [low, high],
            "reference_seconds": statistics.median(self.timing.reference_seconds),
            "launches_per_sample": self.replay.launches,
        }


class Bench:
    """One job's tensors, its exact result, and the reference on it."""

    def __init__(self, job: Job, device: torch.device) -> None:
        self.job, self._device = job, device
        self._workload = Workload(job.problem, device)
        self._inputs, self._out = self._workload.operands(0)
        self._checkers: dict[tuple[bool, ...], Checker] = {}
        if reason := self.why_not(job.reference):
            raise Untimeable(
                f"{job.reference.backend} cannot do this, and there would be no ratio: it {reason}"
            )
        *_, self._reference = self._best_form(job.reference)

    def why_not(self, kernel: Contender) -> str | None:
        return kernel.why_not(*self._inputs, out=self._out)

    def prepare(self, kernel: Contender) -> Trial:
        """Raises if the kernel is wrong, whether called by itself or replayed as it is timed."""
        operation, error, replay = self._best_form(kernel)
        config = operation.describe(*self._inputs, out=self._out)
        return Trial(
            config, error, replay, PairedTiming(replay, self._reference, self.job.sustained)
        )

    def _best_form(self, kernel: Contender) -> tuple[Standalone[Any], float, Replay]:
        checker = self._checker_for(kernel)
        forms = [
            form for form in kernel.candidates if not form.why_not(*self._inputs, out=self._out)
        ]
        errors = [checker.check(functools.partial(self._call, form)) for form in forms]
        replays, results = zip(*map(self._replay, forms), strict=True)
        best = fastest(replays)

        # A launch that escaped the capture would leave an empty graph, and a splendid time.
        result = results[best].fill_(math.nan)
        replays[best].sample()
        checker.compare(result)
        return forms[best], errors[best], replays[best]

    def _checker_for(self, kernel: Contender) -> Checker:
        """Only the last is kept, because one holds the whole result in fp64."""
        kind = kernel.rounds_twice or self.job.op == "gated", kernel in (COPY, COPY_OF_AS_MUCH)
        if kind not in self._checkers:
            self._checkers.clear()
            self._checkers[kind] = self.job.checker(self._inputs, kernel)
        return self._checkers[kind]

    def _call(self, operation: Standalone[Any], out: torch.Tensor) -> None:
        operation(*self._inputs, out=out)

    def _replay(self, operation: Standalone[Any]) -> tuple[Replay, torch.Tensor]:
        """With the result of its last launch, which is on the first set of inputs."""
        workload = self._workload  # not self, so that no cycle keeps the tensors alive
        # A function that allocates its result gets as many to rotate through as the others.
        results: deque[torch.Tensor] = deque(maxlen=workload.outputs)

        def launch(turn: int) -> None:
            inputs, out = workload.operands(turn)
            results.append(operation.launch(*inputs, out=out))

        return Replay(launch, self._device), results[-1]


def why_too_big(job: Job, device: torch.device) -> str | None:
    needed = workload_bytes(job.problem, device) + job.extra_bytes + 2 * l2_bytes(device)
    free, _ = torch.cuda.mem_get_info(device)
    if needed <= free:
        return None
    return (
        f"{'x'.join(map(str, job.shape))} in {ALL_NAMES[job.dtype]} is too big: "
        f"with its check it needs {needed / 2**30:,.1f} GiB, and the "
        f"{torch.cuda.get_device_name(device)} has {free / 2**30:.1f} GiB free"
    )

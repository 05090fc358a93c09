"""Everything between a contender and its first sample: checking it, and finding its best form."""

import math
import statistics
from dataclasses import dataclass

import torch

from gemm_suite.registry.contenders import CUBLAS, Kernel
from gemm_suite.triton_kernels.common.device import describe_device
from gemm_suite.triton_kernels.common.gemm import Gemm
from gemm_suite.triton_kernels.common.problem import Problem

from .check import Checker, checker_bytes
from .timing import PairedTiming, Replay, fastest
from .workload import Workload, l2_bytes, workload_bytes


@dataclass(frozen=True)
class Trial:
    """A kernel that passed its check, ready to be sampled."""

    config: str
    error: float
    replay: Replay
    timing: PairedTiming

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
    """One problem's tensors, its exact result, and cuBLAS on it."""

    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.problem, self._device = problem, device
        self._workload = Workload(problem, device)
        self._a, self._b, self._out = self._workload.operands(0)
        self._checker = Checker(self._a, self._b, problem.out_dtype)
        self._check(CUBLAS.candidates[0])
        self._reference = self._replay(CUBLAS.candidates[0])

    def why_not(self, kernel: Kernel) -> str | None:
        return kernel.why_not(self._a, self._b, out=self._out)

    def prepare(self, kernel: Kernel) -> Trial:
        """Raises if the kernel is wrong, whether called by itself or replayed as it is timed."""
        gemms = [g for g in kernel.candidates if not g.why_not(self._a, self._b, out=self._out)]
        errors = [self._check(gemm) for gemm in gemms]
        replays = [self._replay(gemm) for gemm in gemms]
        best = fastest(replays)

        # A launch that escaped the capture would leave an empty graph, and a splendid time.
        self._out.fill_(math.nan)
        replays[best].sample()
        self._checker.compare(self._out)

        config = gemms[best].describe(self._a, self._b, self._out, describe_device(self._device))
        timing = PairedTiming(replays[best], self._reference)
        return Trial(config, errors[best], replays[best], timing)

    def _check(self, gemm: Gemm) -> float:
        return self._checker.check(lambda out: gemm(self._a, self._b, out=out))

    def _replay(self, gemm: Gemm) -> Replay:
        workload = self._workload  # not self, so that no cycle keeps the tensors alive

        def launch(turn: int) -> None:
            a, b, out = workload.operands(turn)
            gemm(a, b, out=out)

        return Replay(launch, self._device)


def bench_bytes(problem: Problem, device: torch.device) -> int:
    """GPU memory that a Bench needs."""
    return workload_bytes(problem, device) + checker_bytes(problem) + 2 * l2_bytes(device)

"""Saved sweeps as samples, for the kernels that only a sweep explores."""

from typing import NamedTuple

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.analysis.sweep.prediction import work
from gemm_suite.analysis.sweep.saved import Timed, load_sweep
from gemm_suite.analysis.sweep.space import problem_of, tuning_of
from gemm_suite.triton_kernels.common.cost import microseconds
from gemm_suite.triton_kernels.common.problem import Problem
from gemm_suite.triton_kernels.common.work import Copies, Work
from tests.command import ROOT

PUBLISHED = sorted(ROOT.glob("results/nvidia-h100-80gb-hbm3/calibration/sweeps/*.jsonl"))
HOPPER = ARCHITECTURES[90]


class SweptSample(NamedTuple):
    kernel: str
    problem: Problem
    work: Work
    microseconds: float
    copies: Copies = Copies(0, 0, 0)

    @property
    def contest(self):
        return self.kernel, self.problem

    def predicted(self, prices):
        return microseconds(self.work, prices[self.kernel])


def load(path):
    sweep = load_sweep(path)
    gpu, problem = sweep.conditions.gpu, problem_of(sweep.conditions.shape)
    if "H100" not in gpu.name or gpu.sm_count != HOPPER.device.sm_count:
        raise ValueError(f"{path} is from the {gpu.name}, and prices are fitted on an H100 SXM")
    return [
        SweptSample(point.kernel, problem, work(point, problem, HOPPER), outcome.seconds * 1e6)
        for point, outcome in sweep.outcomes.items()
        if isinstance(outcome, Timed) and not tuning_of(point.backend, point.stage)
    ]

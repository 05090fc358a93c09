"""What a sweep's processes do with one config."""

import io
import re
import statistics
from contextlib import redirect_stdout
from typing import NamedTuple

import torch
from triton.errors import TritonError

from gemm_suite.analysis.inspection.architectures import Architecture
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.analysis.inspection.footprint import footprint_of
from gemm_suite.analysis.sweep.space import DTYPE, LAYOUT, OUT_DTYPE, Point
from gemm_suite.cuda.errors import CompileError
from gemm_suite.measuring.bench import Bench
from gemm_suite.measuring.jobs import Product
from gemm_suite.references.nvcc import BuiltCall, build_all
from gemm_suite.triton_kernels.core.problem import Problem

GPU = torch.device("cuda", 0)


class Fits(NamedTuple):
    blocks_per_sm: int | None


class Figures(NamedTuple):
    seconds: float
    ratio: float
    error: float


class Compiler:
    """Fills the compile cache. Needs no GPU."""

    def __init__(self, problem: Problem, architecture: Architecture) -> None:
        self._problem, self._architecture = problem, architecture

    def __call__(self, point: Point) -> Fits | str:
        """A string says why the config cannot run."""
        try:
            with redirect_stdout(io.StringIO()):  # Triton prints all PTX that ptxas refuses
                return self._compile(point)
        except (CompileError, TritonError) as error:
            if rule := re.search(r'static assertion failed with "(.*)"', str(error)):
                return rule[1]
            if limit := re.search(r"Insufficient registers \((\d+)\)", str(error)):
                return f"needs more than the {limit[1]} registers that each of its threads gets"
            raise

    def _compile(self, point: Point) -> Fits | str:
        device = self._architecture.device
        if isinstance(plan := point.plan(self._problem, device), BuiltCall):
            build_all([plan.build], progress=lambda _: None)
            return Fits(None)
        footprint = footprint_of(compile_plan(plan), self._architecture)
        if (shared := footprint.shared_bytes) > device.shared_bytes:
            return f"compiles to {shared} bytes of shared memory, more than {device.shared_bytes}"
        if not footprint.blocks_per_sm:
            return f"compiles to more {footprint.limited_by[0]} than an SM has"
        return Fits(footprint.blocks_per_sm)


class Timer:
    """Checks and times as the benchmark does, with fewer samples."""

    def __init__(self, shape: tuple[int, int, int], pairs: int) -> None:
        job = Product(shape, DTYPE, LAYOUT, widened=OUT_DTYPE)
        self._bench, self._pairs = Bench(job, GPU), pairs

    def __call__(self, point: Point) -> Figures:
        torch.cuda.empty_cache()  # only this frees the workspaces of old graphs
        trial = self._bench.prepare(point.contender())
        seconds = statistics.median(trial.timing.sample() for _ in range(self._pairs))
        return Figures(seconds, statistics.median(trial.timing.ratios), trial.error)

"""Fitting the prices to the GPU at hand, in a limited time, and judging the result."""

import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple, cast

import torch
import triton

from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.files import write_atomically
from gemm_suite.measuring.bench import Bench, why_too_big
from gemm_suite.measuring.jobs import Product
from gemm_suite.registry.contenders import contender
from gemm_suite.registry.public import APIS, PRICED, Planned
from gemm_suite.triton_kernels.core.plan import Plan
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device, Problem
from gemm_suite.triton_kernels.core.select.prices import (
    as_tuned_file,
    load_prices,
    prices_for,
    tuned_file,
)

from . import samples
from .fit import fit
from .measure import compiled_ahead, measure, mixed_problems, worth_timing
from .tasks import GPU

_PROGRESS_FORMAT = 1
_FITTED_SEED, _FITTED = 5000, 300
_JUDGED_SEED, _JUDGED = 6000, 36
_ROUND_ENDS = 0.2, 0.6
"""As parts of the time. A later round chooses its configs by the prices of the one before."""
_LAST_START = 0.9
_NOISE = 1.003


class Verdict(NamedTuple):
    backend: str
    dtype: str
    problems: int
    before: float
    """This and the next: the geometric mean of the ratios to cuBLAS."""
    after: float

    @property
    def is_better(self) -> bool:
        return self.after > self.before * _NOISE


class Tuning:
    """Its steps yield after each bit of work."""

    def __init__(self, device: Device, seconds: float) -> None:
        self._device, self._seconds, self._start = device, seconds, time.monotonic()
        self.file = tuned_file(device.name)
        # Samples of other kernels, or of another compiler, are of no use.
        made_with = f"{_PROGRESS_FORMAT}-{kernel_sources_digest()}-{triton.__version__}"
        self.progress_file = self.file.with_suffix(f".progress-{made_with}.csv.gz")
        self.samples = samples.load(self.progress_file) if self.progress_file.exists() else []
        self._save_progress()  # now, in case the folder cannot be written
        self._before, self._after = prices_for(device.name).by_kernel, load_prices()
        self._ratios: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)

    @property
    def part_done(self) -> float:
        return (time.monotonic() - self._start) / self._seconds

    def measure_and_fit(self) -> Iterator[None]:
        problems = list(self._problems(_FITTED_SEED, _FITTED))
        for end in _ROUND_ENDS:
            self._fit()
            done = {sample.problem for sample in self.samples}
            pending = [
                x for x in problems[: round(_FITTED * end / _ROUND_ENDS[-1])] if x not in done
            ]
            choosers = {x: (APIS[x].library.priced(self._after), self._device) for x in APIS}
            chosen = (x for problem in pending for x in worth_timing(problem, choosers))
            yield from self._measure_until(end, chosen)
        self._fit()

    def judge(self) -> Iterator[None]:
        """By the benchmark's method, on problems that were not in the fit."""
        fitted = {sample.problem for sample in self.samples}
        libraries = {
            x: [APIS[x].library.priced(each) for each in (self._before, self._after)] for x in APIS
        }
        contests = [
            (
                problem,
                {x: [each.select(problem, self._device) for each in libraries[x]] for x in APIS},
            )
            for problem in self._problems(_JUDGED_SEED, _JUDGED)
            if problem not in fitted
        ]
        both = (
            samples.Sample.of(plan, problem)
            for problem, plans in contests
            for plan in itertools.chain(*plans.values())
        )
        with closing(compiled_ahead(both)) as compiled:
            for problem, plans in contests:
                list(itertools.islice(compiled, 2 * len(plans)))
                if self.part_done > _LAST_START:
                    return
                bench = Bench(_job_of(problem), GPU)
                for backend, (before, after) in plans.items():
                    old = _ratio(bench, backend, before)
                    is_same = samples.Sample.of(before, problem) == samples.Sample.of(
                        after, problem
                    )
                    new = old if is_same else _ratio(bench, backend, after)
                    self._ratios[backend, DTYPE_NAMES[problem.a.dtype]].append((old, new))
                del bench
                torch.cuda.empty_cache()
                yield

    def verdicts(self) -> list[Verdict]:
        return [
            Verdict(*group, len(pairs), *map(statistics.geometric_mean, zip(*pairs, strict=True)))
            for group, pairs in sorted(self._ratios.items())
        ]

    def keep_what_is_better(self) -> bool:
        """Returns whether anything was."""
        groups = {(x.backend, x.dtype == "fp32") for x in self.verdicts() if x.is_better}
        better = {
            name: own
            for name, own in self._after.items()
            if (name.partition(".")[0], PRICED[name].dtypes[0] == torch.float32) in groups
        }
        if better:
            write_atomically(
                self.file, as_tuned_file(self._device.name, {**self._before, **better})
            )
        self.progress_file.unlink()
        return bool(better)

    def _problems(self, seed: int, count: int) -> Iterator[Problem]:
        problems = mixed_problems(seed, count, self._device)
        return (x for x in problems if not why_too_big(_job_of(x), GPU))

    def _measure_until(self, end: float, chosen: Iterator[samples.Sample]) -> Iterator[None]:
        if self.part_done > end:
            return
        try:
            with closing(measure(chosen)) as measured:
                for sample in measured:
                    self.samples.append(sample)
                    if len(self.samples) % 500 == 0:
                        self._save_progress()
                    yield
                    if self.part_done > end:
                        return
        finally:
            self._save_progress()

    def _save_progress(self) -> None:
        samples.save(self.samples, self.progress_file)

    def _fit(self) -> None:
        self._after = load_prices() | fit([x.observation() for x in self.samples], load_prices())


def _job_of(problem: Problem) -> Product:
    layout = "nt" if problem.b.transposed else "nn"
    return Product((problem.m, problem.n, problem.k), problem.a.dtype, layout)


def _ratio(bench: Bench, backend: str, plan: Plan) -> float:
    trial = bench.prepare(contender("matmul", "matmul", backend, [Planned(plan)]))
    return cast(float, trial.measure(min_rounds=5).figures["ratio"])

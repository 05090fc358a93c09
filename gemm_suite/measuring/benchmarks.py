"""The benchmark. The plugin supplies a case for each contender on each selected problem."""

from typing import Any

import pytest

from gemm_suite.measuring.bench import Untimeable
from gemm_suite.measuring.cases import Case
from gemm_suite.measuring.session import BenchmarkRun
from gemm_suite.measuring.timing import GpuClock

CLOCK = GpuClock()

pytestmark = pytest.mark.benchmark(timer=CLOCK.gpu_seconds)


def test_gemm(benchmark: Any, benchmark_run: BenchmarkRun, matmul_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, matmul_case)


def test_linear(benchmark: Any, benchmark_run: BenchmarkRun, linear_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, linear_case)


def test_gated(benchmark: Any, benchmark_run: BenchmarkRun, gated_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, gated_case)


def test_residual(benchmark: Any, benchmark_run: BenchmarkRun, residual_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, residual_case)


def test_tf32(benchmark: Any, benchmark_run: BenchmarkRun, tf32_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, tf32_case)


def test_fp8(benchmark: Any, benchmark_run: BenchmarkRun, fp8_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, fp8_case)


def test_fp8_fast(benchmark: Any, benchmark_run: BenchmarkRun, fp8_fast_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, fp8_fast_case)


def test_batched(benchmark: Any, benchmark_run: BenchmarkRun, batched_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, batched_case)


def test_grouped(benchmark: Any, benchmark_run: BenchmarkRun, grouped_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, grouped_case)


def test_quantize(benchmark: Any, benchmark_run: BenchmarkRun, quantize_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, quantize_case)


def test_transpose(benchmark: Any, benchmark_run: BenchmarkRun, transpose_case: Case) -> None:
    _check_and_time(benchmark, benchmark_run, transpose_case)


def _check_and_time(benchmark: Any, run: BenchmarkRun, case: Case) -> None:
    try:
        bench = run.bench_for(case.job)
    except Untimeable as error:
        pytest.skip(str(error))
    if reason := bench.why_not(case.kernel):
        pytest.skip(reason)
    trial = bench.prepare(case.kernel)

    benchmark.group, benchmark.params = case.key.problem, vars(case.key)
    rounds = trial.timing.rounds(run.min_rounds)
    benchmark.pedantic(lambda: CLOCK.advance(trial.timing.sample()), rounds=rounds)
    benchmark.extra_info.update(trial.figures(), note=case.kernel.note)

    if regressions := run.regressions(case, benchmark.stats):
        pytest.fail("; ".join(regressions), pytrace=False)

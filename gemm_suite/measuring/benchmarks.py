"""The benchmark. The plugin supplies a case for each contender on each selected problem."""

import itertools
from typing import Any

import pytest

from gemm_suite.measuring.bench import Untimeable
from gemm_suite.measuring.cases import Case
from gemm_suite.measuring.session import BenchmarkRun
from gemm_suite.measuring.timing import GpuClock
from gemm_suite.measuring.user.worker import KernelFailed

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
        measurement = run.measure(case)
    except Untimeable as error:
        pytest.skip(str(error))
    except KernelFailed as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None

    benchmark.group, benchmark.params = case.key.problem, vars(case.key)
    samples = itertools.cycle(measurement.seconds)  # a profiler calls once more
    benchmark.pedantic(lambda: CLOCK.advance(next(samples)), rounds=len(measurement.seconds))
    benchmark.extra_info.update(measurement.figures, note=case.kernel.note)

    if regressions := run.regressions(case, benchmark.stats):
        pytest.fail("; ".join(regressions), pytrace=False)

"""The benchmark. The plugin supplies a case for each contender on each selected problem."""

import pytest

from gemm_suite.measuring.timing import GpuClock

CLOCK = GpuClock()

pytestmark = pytest.mark.benchmark(timer=CLOCK.gpu_seconds)


def test_gemm(benchmark, benchmark_run, matmul_case, pytestconfig):
    check_and_time(benchmark, benchmark_run, matmul_case, pytestconfig)


def test_linear(benchmark, benchmark_run, linear_case, pytestconfig):
    check_and_time(benchmark, benchmark_run, linear_case, pytestconfig)


def test_transpose(benchmark, benchmark_run, transpose_case, pytestconfig):
    check_and_time(benchmark, benchmark_run, transpose_case, pytestconfig)


def check_and_time(benchmark, benchmark_run, case, pytestconfig):
    bench = benchmark_run.bench_for(case.job)
    if reason := bench.why_not(case.kernel):
        pytest.skip(reason)
    trial = bench.prepare(case.kernel)

    benchmark.group, benchmark.params = case.key.problem, vars(case.key)
    rounds = trial.timing.rounds(pytestconfig.option.benchmark_min_rounds)
    benchmark.pedantic(lambda: CLOCK.advance(trial.timing.sample()), rounds=rounds)
    benchmark.extra_info.update(trial.figures(), note=case.kernel.note)

    if regressions := benchmark_run.regressions(case, benchmark.stats):
        pytest.fail("; ".join(regressions), pytrace=False)

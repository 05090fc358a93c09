"""What a benchmark run does without a GPU: it times nothing, and shows the published runs."""

import pytest

from gemm_suite.analysis.runs import UnreadableRun, load_run
from gemm_suite.analysis.store import published_runs
from gemm_suite.analysis.table import format_run


class NoGpu:
    def __init__(self, config: pytest.Config) -> None:
        if config.option.benchmark_compare_fail:
            raise pytest.UsageError("--benchmark-compare-fail needs a CUDA GPU, and none was found")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        print("\nNo CUDA GPU was found, so nothing was timed.")
        for path in published_runs(config.rootpath / "results"):
            print(f"\nRECORDED, not measured here: {path.relative_to(config.rootpath)}")
            try:
                print("\n".join(format_run(load_run(path))))
            except UnreadableRun as error:
                print(error)

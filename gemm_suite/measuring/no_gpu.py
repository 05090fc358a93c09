"""What a benchmark run does without a GPU: it times nothing, and shows the published runs."""

import pytest

from gemm_suite.analysis.runs import UnreadableRun, load_run
from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.analysis.store import published_runs
from gemm_suite.analysis.table import format_run

from .user.entries import named_kernels


class NoGpu:
    def __init__(self, config: pytest.Config) -> None:
        if config.option.benchmark_compare_fail:
            raise pytest.UsageError("--benchmark-compare-fail needs a CUDA GPU, and none was found")
        if named_kernels(config.option):
            raise pytest.UsageError(
                "--kernel needs a CUDA GPU, and none was found. `gemm-suite inspect` needs none."
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        print("\nNo CUDA GPU was found, so nothing was timed.")
        for path in published_runs(config.rootpath / "results", survey=config.option.survey):
            print(f"\nRECORDED, not measured here: {path.relative_to(config.rootpath)}")
            try:
                run = load_run(path)
            except UnreadableRun as error:
                print(error)
                continue
            if run.kernel_sources != kernel_sources_digest():
                print("It was made with other kernel sources than the current ones.")
            print("\n".join(format_run(run)))

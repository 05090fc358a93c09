"""The pytest plugin. It decides what kind of run this is, and hands over to that kind's hooks.

This project's own pytest configuration loads it. It has no entry point, so installing the package
changes nobody else's pytest.
"""

from pathlib import Path

import pytest
import torch
import triton

from gemm_suite.triton_kernels import releases

from .no_gpu import NoGpu
from .options import SELECTORS, add_options, find_gpu
from .session import BenchmarkRun

_ASKS_FOR_BENCHMARKS = (
    "benchmark_only",
    "benchmark_compare",
    "benchmark_compare_fail",
    "benchmark_save",
    "benchmark_autosave",
    "benchmark_json",
    *SELECTORS,
)
_BENCHMARKS = str(Path(__file__).with_name("benchmarks.py"))
_STOCK_STORAGE = "file://./.benchmarks"


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser.getgroup("gemm-suite").addoption)


@pytest.hookimpl(tryfirst=True)  # pytest-benchmark reads its options in this hook too
def pytest_configure(config: pytest.Config) -> None:
    options = config.option
    options.benchmark_only = any(getattr(options, name) for name in _ASKS_FOR_BENCHMARKS)
    options.benchmark_skip = not options.benchmark_only
    if options.benchmark_storage == _STOCK_STORAGE:
        options.benchmark_storage = str(config.rootpath / "results")
    if options.help:
        return

    if options.gpu is not None and torch.cuda.is_available():
        names = [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
        torch.cuda.set_device(find_gpu(options.gpu, names))
    if options.benchmark_only:
        run = BenchmarkRun(config) if torch.cuda.is_available() else NoGpu(config)
        config.pluginmanager.register(run)
        # Whatever paths were named, a run has only the benchmarks. What follows `::` still selects.
        config.args = list(
            dict.fromkeys(_BENCHMARKS + "".join(x.partition("::")[1:]) for x in config.args)
        )
        # Runs are saved and compared per GPU model, and atomically, so not by pytest-benchmark.
        options.benchmark_compare = options.benchmark_compare_fail = None
        options.benchmark_save = options.benchmark_autosave = None


def pytest_report_header(config: pytest.Config) -> list[str]:
    lines = [f"Triton {triton.__version__}", *releases.caveats()]
    if not config.option.benchmark_only:
        lines.append("tests only; `pytest --benchmark-only` runs the benchmarks")
    return [f"gemm-suite: {line}" for line in lines]

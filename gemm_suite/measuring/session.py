"""The hooks of a benchmark run on a GPU: prepare, record, save, and print the tables last."""

import gc
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import pytest
import torch
import triton

from gemm_suite.analysis.naming import USER
from gemm_suite.analysis.runs import FORMAT_VERSION, PUBLIC_STAGES, Run, UnreadableRun, parse_run
from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.analysis.store import Baseline, RunStore
from gemm_suite.analysis.table import format_changes, format_run
from gemm_suite.cuda.errors import CompileError
from gemm_suite.references.cublas import widen_workspace
from gemm_suite.references.nvcc import build_all
from gemm_suite.triton_kernels import releases
from gemm_suite.triton_kernels.core.problem import describe_device
from gemm_suite.triton_kernels.core.select.prices import BUILT_IN, prices_for

from .bench import Bench, Measurement, Untimeable, why_too_big
from .cases import Case, cases
from .environment import describe_machine
from .jobs import Job
from .selection import names_shapes, selected_jobs
from .user.guests import Guests

_STOCK_TABLE_OPTIONS = tuple(
    f"--benchmark-{name}"
    for name in ("columns", "sort", "group-by", "name", "time-unit", "histogram")
)


class BenchmarkRun:
    def __init__(self, config: pytest.Config) -> None:
        options = config.option
        self._config = config
        self._device = torch.device("cuda", torch.cuda.current_device())
        # Read now: after a kernel faults, the GPU answers nothing.
        self._machine = describe_machine(self._device)
        self._machine["cublaslt_workspace_kib"] = widen_workspace()
        self._sources = kernel_sources_digest()
        self._store = RunStore(_storage_folder(config), self._machine["gpu"]["name"])
        self._label, self._min_rounds = options.benchmark_save, options.benchmark_min_rounds
        self._limits = options.benchmark_compare_fail or []
        self._baseline = self._load_baseline(options.benchmark_compare or bool(self._limits))
        # pytest-benchmark's own table is far wider than a terminal: show it only on request.
        if not any(str(a).startswith(_STOCK_TABLE_OPTIONS) for a in config.invocation_params.args):
            options.benchmark_quiet = True

        self._guests, device = None, describe_device(self._device)
        if options.kernel:
            self._guests = Guests(options, self._device, self._runs_of_these_kernels())
            config.add_cleanup(self._guests.close)
            self._jobs = self._guests.choose_jobs(options, device)
        else:
            self._jobs = selected_jobs(options, device.capability >= 80)
        self._too_big = {job: why for job in self._jobs if (why := why_too_big(job, self._device))}
        for job, why in self._too_big.items():
            # Typed by itself, it may be a slip. Others are skipped.
            if names_shapes(options) and not self._jobs[job]:
                raise pytest.UsageError(why)

        self._bench: Bench | None = None
        self._order: list[str] = []
        self._families: dict[str, list[str]] = {}
        self._untimed: list[dict[str, object]] = []
        self._closing_lines: list[str] = []

    def _load_baseline(self, wanted: str | bool) -> Baseline | None:
        if not wanted:
            return None
        try:
            return self._store.baseline(None if wanted is True else wanted)
        except (LookupError, UnreadableRun) as error:
            raise pytest.UsageError(str(error)) from error

    def _runs_of_these_kernels(self) -> Iterator[Run]:
        for run in self._store.runs():
            if (run.kernel_sources, run.versions.get("triton")) == (
                self._sources,
                triton.__version__,
            ):
                yield run

    @pytest.fixture
    def benchmark_run(self) -> "BenchmarkRun":
        return self

    def measure(self, case: Case) -> Measurement:
        if case.job in self._too_big:
            raise Untimeable(self._too_big[case.job])
        if self._bench and self._bench.job != case.job:
            self._bench = None
            gc.collect()
            torch.cuda.empty_cache()
        if self._guests and case.kernel.backend == USER:
            return self._guests.measure(case, self._min_rounds)
        self._bench = self._bench or Bench(case.job, self._device)
        if reason := self._bench.why_not(case.kernel):
            raise Untimeable(reason)
        return self._bench.prepare(case.kernel).measure(self._min_rounds)

    def regressions(self, case: Case, stats: Any) -> list[str]:
        """How `stats` breaks the limits of --benchmark-compare-fail."""
        before = self._baseline.timings.get(case.key) if self._baseline else None
        if before is None:
            return []
        return [
            f"{limit.field} regressed from {before.stats[limit.field] * 1e6:.2f} µs "
            f"to {stats[limit.field] * 1e6:.2f} µs"
            for limit in self._limits
            if limit.fails(stats, before.stats)
        ]

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        for name in metafunc.fixturenames:
            if name.endswith("_case"):
                jobs = (job for job in self._jobs if name == f"{job.op}_case")
                metafunc.parametrize(
                    name, [pytest.param(x, id=x.key.id) for x in self._cases(jobs)]
                )

    def _cases(self, jobs: Iterable[Job]) -> Iterator[Case]:
        for case in self._guests.cases(jobs) if self._guests else cases(jobs):
            is_surveyed = case.kernel.stage in PUBLIC_STAGES or case.kernel.backend == USER
            if is_surveyed or not self._config.option.survey:
                yield case

    @pytest.hookimpl(tryfirst=True)  # before -k, which may name a family
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # An operation that was not asked for would be reported as skipped.
        items[:] = [item for item in items if _case_of(item)]
        for item in items:
            item.extra_keyword_matches.update(self._jobs[cast(Case, _case_of(item)).job])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        selected = list(filter(None, map(_case_of, session.items)))
        self._order = [case.key.id for case in selected]
        for case in selected:
            for family in self._jobs[case.job]:
                self._families.setdefault(family, []).append(case.key.id)
        if self._config.option.collectonly or not selected:
            return
        if self._baseline and not any(case.key in self._baseline.timings for case in selected):
            raise pytest.UsageError(
                "no earlier run has any of the selected benchmarks: run them once without comparing"
            )
        device = describe_device(self._device)
        fitting = (case for case in selected if case.job not in self._too_big)
        try:
            build_all(build for case in fitting for build in case.builds(device))
        except CompileError as error:
            raise pytest.UsageError(
                f'{error}\n-k "not cutlass and not cute" runs the rest.'
            ) from error
        gc.freeze()  # or the collection between two jobs would take longer than a small job

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call" and call.excinfo and (case := _case_of(item)):
            reason = str(call.excinfo.value).partition("\n")[0] or call.excinfo.typename
            # A kernel that only broke a --benchmark-compare-fail limit has its figures.
            if not cast(Any, item).funcargs["benchmark"].extra_info:
                self._untimed.append({**vars(case.key), "outcome": report.outcome, "why": reason})
            if report.failed and not _context_is_usable():
                item.session.shouldfail = f"{case.key.id} broke the CUDA context"
        return report

    def pytest_benchmark_generate_machine_info(self) -> dict[str, Any]:
        return self._machine

    def pytest_benchmark_update_json(self, output_json: dict[str, Any]) -> None:
        # An interrupt can leave a benchmark with some samples and no figures.
        timed = [entry for entry in output_json["benchmarks"] if entry["extra_info"]]
        output_json.update(
            format_version=FORMAT_VERSION, order=self._order, families=self._families
        )
        output_json.update(benchmarks=timed, untimed=self._untimed, caveats=[*self._caveats()])
        commit = output_json["commit_info"]
        output_json["commit_info"] = {
            "id": commit["id"],
            "dirty": commit["dirty"],
            "kernel_sources": self._sources,
        }
        if self._guests:
            self._guests.add_places(parse_run(output_json), timed)

    def _caveats(self) -> Iterator[str]:
        yield from releases.caveats()
        if prices_for(describe_device(self._device).name).source != BUILT_IN:
            yield "The public functions chose their kernels by prices from `gemm-suite tune`."

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        document = self._document()
        run = parse_run(document)
        if not run.keys:
            return
        if exitstatus == pytest.ExitCode.INTERRUPTED:
            status = "Not saved: the run was interrupted."
        elif not run.timings:
            status = "Not saved: nothing was timed."
        else:
            try:
                status = f"Saved as {_shortened(self._store.save(document, self._label))}"
            except OSError as error:
                status = f"NOT SAVED: {error}"
        self._closing_lines = ["", status, *format_run(run)]
        if self._baseline:
            self._closing_lines += format_changes(run, self._baseline)

    def pytest_unconfigure(self) -> None:
        # This hook comes after pytest's own last line.
        for line in self._closing_lines:
            print(line)

    def _document(self) -> dict[str, Any]:
        config, hook = self._config, self._config.hook
        # pytest-benchmark registers its session under this name.
        stock: Any = config.pluginmanager.get_plugin("pytest-benchmark")
        benchmarks = [benchmark for benchmark in stock.benchmarks if benchmark]
        document: dict[str, Any] = hook.pytest_benchmark_generate_json(
            config=config,
            benchmarks=benchmarks,
            include_data=config.option.benchmark_save_data,
            machine_info=self._machine,
            commit_info=hook.pytest_benchmark_generate_commit_info(config=config),
        )
        hook.pytest_benchmark_update_json(
            config=config, benchmarks=benchmarks, output_json=document
        )
        return document


def _storage_folder(config: pytest.Config) -> Path:
    location = config.option.benchmark_storage.removeprefix("file://")
    if "://" in location:
        raise pytest.UsageError(f"--benchmark-storage must be a folder, got {location}")
    return Path(location)


def _shortened(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _case_of(item: pytest.Item) -> Case | None:
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((value for value in parameters if isinstance(value, Case)), None)


def _context_is_usable() -> bool:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True

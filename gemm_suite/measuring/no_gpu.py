"""What a benchmark run does without a GPU: it times nothing, and shows the published runs.

Their rows are collected as the benchmarks would be, so that `-k` and `::` select among them.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import pytest

from gemm_suite.analysis.runs import Key, Run, UnreadableRun, load_run
from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.analysis.store import published_runs
from gemm_suite.analysis.table import format_run

from .cases import Case
from .options import SELECTORS
from .selection import names_shapes, selected_jobs
from .user.entries import named_kernels


class NoGpu:
    def __init__(self, config: pytest.Config) -> None:
        options = config.option
        if options.benchmark_compare_fail:
            raise pytest.UsageError("--benchmark-compare-fail needs a CUDA GPU, and none was found")
        if named_kernels(options):
            raise pytest.UsageError(
                "--kernel needs a CUDA GPU, and none was found. `gemm-suite inspect` needs none."
            )
        self._is_filtered = any(getattr(options, name) for name in SELECTORS)
        self._families = {
            Case(job, job.reference).key.problem: names
            for job, names in selected_jobs(options).items()
        }
        self._runs: dict[Path, Run] = {}
        self._faults: list[str] = []
        self._selected: set[Key] = set()

        results = config.rootpath / "results"
        paths = published_runs(results, survey=options.survey)
        if names_shapes(options) or options.layout or options.sustained:
            paths += published_runs(results, survey=True)
        for path in paths:
            try:
                run = load_run(path)
            except UnreadableRun as error:
                self._faults.append(str(error))
                continue
            if _is_on(run, (options.gpu or "").strip().lower()):
                self._runs[path.relative_to(config.rootpath)] = run

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        recorded = dict.fromkeys(key for run in self._runs.values() for key in run.keys)
        keys = [x for x in recorded if x.problem in self._families or not self._is_filtered]
        for name in metafunc.fixturenames:
            if name.endswith("_case"):
                own = (pytest.param(x, id=x.id) for x in keys if name == f"{x.op}_case")
                metafunc.parametrize(name, list(own))

    @pytest.hookimpl(tryfirst=True)  # before -k, which may name a family
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if isinstance(_key_of(item), Key)]
        for item in items:
            item.extra_keyword_matches.update(self._families.get(_key_of(item).problem, ()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._selected = set(map(_key_of, session.items))
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_unconfigure(self) -> None:
        print("\nNo CUDA GPU was found, so nothing was timed.", *self._faults, sep="\n")
        shown: defaultdict[str, set[Key]] = defaultdict(set)
        for path, whole in self._runs.items():
            run = whole.only(self._selected - shown[whole.gpu.name])
            shown[run.gpu.name].update(run.keys)
            if run.keys:
                print(f"\nRECORDED, not measured here: {path}")
                if run.kernel_sources != kernel_sources_digest():
                    print("It was made with other kernel sources than the current ones.")
                print("\n".join(format_run(run)))
        recorded = {key.problem for run in self._runs.values() for key in run.keys}
        if not self._selected:
            print("No recorded benchmark matches these options.")
        elif self._is_filtered and (missing := [x for x in self._families if x not in recorded]):
            print(f"\nSelected problems with no record: {len(missing)}, such as {missing[0]}.")


def _is_on(run: Run, gpu: str) -> bool:
    """An index names no model."""
    return len(gpu) <= 2 or gpu in run.gpu.name.lower()


def _key_of(item: pytest.Item) -> Any:
    (key,) = cast(Any, item).callspec.params.values()
    return key

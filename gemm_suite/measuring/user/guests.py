"""All the users' kernels of one run."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from gemm_suite.analysis.runs import Key, Run
from gemm_suite.triton_kernels.core.problem import Device

from ..bench import Measurement
from ..cases import Case
from ..jobs import Job
from .entries import Entry, named_kernels, rows_of
from .worker import Worker


class Guests:
    def __init__(self, options: Namespace, gpu: torch.device, earlier: Iterable[Run]) -> None:
        """The lessons' ratios are taken from the `earlier` runs, where those have them."""
        seconds = options.kernel_timeout
        self._workers = {x.row: Worker(x, gpu, seconds) for x in named_kernels(options)}
        self._entries: dict[str, Entry] = {}
        self._known = {key: ratio for run in earlier for key, ratio in _ratios(run).items()}

    def choose_jobs(self, options: Namespace, device: Device) -> dict[Job, list[str]]:
        for row, worker in self._workers.items():
            self._entries[row] = Entry(worker.kernel, worker.origin, options, device)
        return {job: names for x in self._entries.values() for job, names in x.jobs.items()}

    def cases(self, jobs: Iterable[Job]) -> list[Case]:
        entries = list(self._entries.values())
        return [case for job in jobs for case in rows_of(entries, job, self._known)]

    def measure(self, case: Case, min_rounds: int) -> Measurement:
        return self._workers[case.kernel.stage].measure(case.job, min_rounds)

    def add_places(self, run: Run, benchmarks: Sequence[Mapping[str, Any]]) -> None:
        """To the saved form of `run`."""
        known = self._known | _ratios(run)
        for benchmark in benchmarks:
            key, figures = Key.from_json(benchmark["params"]), benchmark["extra_info"]
            if entry := self._entries.get(key.stage):
                figures["place"] = entry.place(key, figures["ratio"], known)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


def _ratios(run: Run) -> dict[Key, float | None]:
    skipped = dict.fromkeys(key for key, x in run.untimed.items() if x.outcome == "skipped")
    return skipped | {key: timing.ratio for key, timing in run.timings.items()}

"""The `results/` folder: for each GPU model, the user's numbered runs and the published ones."""

import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gemm_suite.files import write_atomically
from gemm_suite.triton_kernels.core.select.prices import slug

from .runs import Key, Run, Timing, UnreadableRun, load_run

_PUBLISHED, _PUBLISHED_SURVEY = "published.json", "survey.json"


def published_runs(results: Path, *, survey: bool = False) -> list[Path]:
    return sorted(results.glob(f"*/{_PUBLISHED_SURVEY if survey else _PUBLISHED}"))


def find_run(results: Path, name: str) -> Path:
    """As `RunStore.find`, on whichever GPU model has it."""
    if (path := Path(name).expanduser()).is_file():
        return path
    found = []
    for folder in sorted(results.glob("*/")):
        with suppress(LookupError):
            found.append(RunStore(results, folder.name).find(name.strip()))
    if not found:
        raise LookupError(f"{name!r} is not a file, nor a run's number or label in {results}")
    if len(found) > 1:
        raise LookupError(f"{name!r} is ambiguous: name {' or '.join(map(str, found))}")
    return found[0]


@dataclass
class Baseline:
    """What each benchmark is compared with, and which file that came from."""

    timings: dict[Key, Timing] = field(default_factory=dict)
    sources: dict[Key, Path] = field(default_factory=dict)
    releases: dict[Key, str | None] = field(default_factory=dict)
    """Of Triton."""
    warnings: list[str] = field(default_factory=list)

    def update(self, run: Run, path: Path) -> None:
        self.timings.update(run.timings)
        self.sources.update(dict.fromkeys(run.timings, path))
        self.releases.update(dict.fromkeys(run.timings, run.versions.get("triton")))


class RunStore:
    def __init__(self, results: Path, gpu_name: str) -> None:
        self._gpu_name = gpu_name
        self._folder = results / slug(gpu_name)

    def save(self, document: Mapping[str, Any], label: str | None = None) -> Path:
        number = max(map(_number, self._own_runs()), default=0) + 1
        label = label or document["commit_info"]["id"][:12]
        # Two runs that end together take one number, but not one name.
        path = self._folder / f"{number:04}_{label}_{secrets.token_hex(3)}.json"
        write_atomically(path, json.dumps(document, indent=1).encode() + b"\n")
        return path

    def baseline(self, name: str | None = None) -> Baseline:
        """The named run. By default, for each benchmark, the last run that timed it."""
        baseline = Baseline()
        if name is not None:
            path = self.find(name)
            baseline.update(self._load(path), path)
            return baseline
        for path in self._own_runs():
            try:
                baseline.update(self._load(path), path)
            except UnreadableRun as error:
                baseline.warnings.append(f"Passed over: {error}")
        if not baseline.timings:
            advice = "Run `pytest --benchmark-only` or `gemm-suite bench` first, then compare."
            if (self._folder / _PUBLISHED).exists():
                advice += " Or use --benchmark-compare=published."
            fault = f"There is no earlier run on the {self._gpu_name} in {self._folder}."
            raise LookupError("\n".join([*baseline.warnings, fault, advice]))
        return baseline

    def runs(self) -> Iterator[Run]:
        """Those that can be read, the published one first and the latest last."""
        for path in (self._folder / _PUBLISHED, *self._own_runs()):
            with suppress(UnreadableRun):
                yield self._load(path)

    def _own_runs(self) -> list[Path]:
        """Oldest first."""
        runs = [path for path in self._folder.glob("*.json") if re.match("[0-9]+_", path.name)]
        return sorted(runs, key=lambda path: (_number(path), path.name))

    def find(self, name: str) -> Path:
        """A file, `published`, or the latest run with this number or label."""
        for path in (Path(name), self._folder / name, self._folder / f"{name}.json"):
            if path.is_file():
                return path
        for path in reversed(self._own_runs()):
            label = path.stem.partition("_")[2].rpartition("_")[0]
            if name == label or name.lstrip("0") == str(_number(path)):
                return path
        raise LookupError(f"{name!r} is not a file, nor a run's number or label in {self._folder}")

    def _load(self, path: Path) -> Run:
        run = load_run(path)
        if run.gpu.name != self._gpu_name:
            raise UnreadableRun(f"{path} is from the {run.gpu.name}, not the {self._gpu_name}")
        return run


def _number(path: Path) -> int:
    return int(path.name.partition("_")[0])

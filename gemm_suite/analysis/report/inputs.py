"""The runs and sweeps that a report is made from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..runs import Key, Run, UnreadableRun, load_run
from ..sources import kernel_sources_digest
from ..sweep.saved import SUFFIX, Sweep, load_sweep

Content = TypeVar("Content")


@dataclass(frozen=True)
class Saved:
    number: int
    """What the report calls it."""
    file: str
    """With its folder but not its whole path, since a report gets shared."""
    is_current: bool
    """It was made with the kernel sources that are installed now."""

    def __str__(self) -> str:
        kind = "run" if isinstance(self, SavedRun) else "sweep"
        return f"{kind} {self.number}" + ("" if self.is_current else " (other kernel sources)")


@dataclass(frozen=True)
class SavedRun(Saved):
    run: Run


@dataclass(frozen=True)
class SavedSweep(Saved):
    sweep: Sweep


def named_runs(paths: Iterable[Path]) -> list[SavedRun]:
    """A folder stands for the runs in it. Any file that cannot be read is an error."""
    return _runs(_distinct({x: load_run(x) for x in _named_files(paths) if x.suffix != SUFFIX}))


def named_sweeps(paths: Iterable[Path]) -> list[SavedSweep]:
    return _sweeps(_distinct({x: load_sweep(x) for x in _named_files(paths) if x.suffix == SUFFIX}))


def latest_runs(results: Path) -> tuple[list[SavedRun], list[str]]:
    """Those that later runs on their GPU and Triton did not wholly repeat, and why any file was
    unreadable.
    """
    runs, faults = _readable(_files_in(results, ".json"), load_run)
    seen: set[tuple[str, str | None, Key]] = set()
    for path in sorted(runs, key=lambda path: runs[path].finished, reverse=True):
        run = runs[path]
        timed = {(run.gpu.name, run.versions.get("triton"), key) for key in run.keys}
        if timed <= seen:
            del runs[path]
        seen |= timed
    return _runs(runs), faults


def all_sweeps(results: Path) -> tuple[list[SavedSweep], list[str]]:
    sweeps, faults = _readable(_files_in(results, SUFFIX), load_sweep)
    return _sweeps(sweeps), faults


def _named_files(paths: Iterable[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = [*_files_in(path, ".json"), *_files_in(path, SUFFIX)] if path.is_dir() else [path]
        if not found:
            raise UnreadableRun(f"{path} holds no saved run")
        files += found
    return list(dict.fromkeys(map(Path.absolute, files)))


def _files_in(folder: Path, suffix: str) -> list[Path]:
    """Without hidden ones, such as the `._` files that macOS leaves."""
    return sorted([*folder.glob(f"[!.]*{suffix}"), *folder.glob(f"[!.]*/[!.]*{suffix}")])


def _distinct(contents: dict[Path, Content]) -> dict[Path, Content]:
    """Each once, however many links or copies lead to it, and under a real file's name."""
    kept: dict[Path, Content] = {}
    for path in sorted(contents, key=Path.is_symlink):
        if contents[path] not in kept.values():
            kept[path] = contents[path]
    return {path: kept[path] for path in contents if path in kept}


def _readable(
    paths: Iterable[Path], load: Callable[[Path], Content]
) -> tuple[dict[Path, Content], list[str]]:
    contents, faults = {}, []
    for path in paths:
        try:
            contents[path] = load(path)
        except UnreadableRun as error:
            faults.append(str(error))
    return _distinct(contents), faults


def _runs(runs: dict[Path, Run]) -> list[SavedRun]:
    digest = kernel_sources_digest()
    return [
        SavedRun(number, _short(path), run.kernel_sources == digest, run)
        for number, (path, run) in enumerate(runs.items(), start=1)
    ]


def _sweeps(sweeps: dict[Path, Sweep]) -> list[SavedSweep]:
    digest = kernel_sources_digest()
    return [
        SavedSweep(number, _short(path), sweep.conditions.kernel_sources == digest, sweep)
        for number, (path, sweep) in enumerate(sweeps.items(), start=1)
    ]


def _short(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"

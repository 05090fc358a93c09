"""The file of a sweep under way. Each outcome is added as it comes, so a sweep can resume."""

import datetime
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gemm_suite.analysis.runs import parse_gpu
from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.analysis.sweep.saved import (
    Conditions,
    Outcome,
    Sweep,
    first_line,
    load_sweep,
    outcome_line,
)
from gemm_suite.analysis.sweep.space import Point
from gemm_suite.measuring.environment import describe_machine

from .tasks import GPU


class Journal:
    def __init__(self, file: BinaryIO, outcomes: dict[Point, Outcome]) -> None:
        self._file, self.outcomes = file, outcomes

    def record(self, point: Point, outcome: Outcome) -> None:
        self._file.write(outcome_line(point, outcome))
        self._file.flush()
        self.outcomes[point] = outcome


def present_conditions(shape: tuple[int, int, int]) -> Conditions:
    machine = describe_machine(GPU)
    gpu, versions = parse_gpu(machine["gpu"]), machine["versions"]
    return Conditions(shape, gpu, versions, kernel_sources_digest())


@contextmanager
def open_journal(path: Path, conditions: Conditions) -> Iterator[Journal]:
    """Raises ValueError, and changes nothing, if the file holds anything but this sweep."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another sweep is writing {path}") from None
        if (content := path.read_bytes()).strip():
            sweep = _resumed(path, conditions)
            outcomes = dict(sweep.outcomes)
            if sweep.cut_line:
                file.truncate(content.rindex(b"\n") + 1)
            elif not content.endswith(b"\n"):
                file.write(b"\n")
        else:
            outcomes = {}
            file.write(first_line(conditions, datetime.date.today().isoformat()))
            file.flush()
        yield Journal(file, outcomes)


def _resumed(path: Path, conditions: Conditions) -> Sweep:
    sweep = load_sweep(path)
    for name, value in vars(sweep.conditions).items():
        if value != (now := getattr(conditions, name)):
            raise ValueError(
                f"{path} is a sweep with {name} {value}, not {now}. Choose another file with --out."
            )
    return sweep

"""A saved sweep: a line of JSON that says what it ran on, then one for each config."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gemm_suite.triton_kernels.core.plan import Config

from ..runs import (
    Gpu,
    UnreadableRun,
    Untimed,
    as_positive,
    as_text,
    parse_gpu,
    parse_untimed,
    require_format,
)
from .space import Point

SUFFIX = ".jsonl"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Conditions:
    """What must be the same for two timings to belong to one sweep."""

    shape: tuple[int, int, int]
    gpu: Gpu
    versions: Mapping[str, str | None]
    kernel_sources: str


@dataclass(frozen=True)
class Timed:
    seconds: float
    ratio: float
    error: float
    predicted_seconds: float
    calibrated: bool
    """The prediction came from fitted prices."""
    blocks_per_sm: int | None
    """Of the compiled kernel. Unknown for CUTLASS."""


Outcome = Timed | Untimed


@dataclass(frozen=True)
class Sweep:
    conditions: Conditions
    date: str
    outcomes: Mapping[Point, Outcome]
    cut_line: int | None = None
    """The number of its last line, if that breaks off and is left out."""


def first_line(conditions: Conditions, date: str) -> bytes:
    return _line({"sweep_format_version": FORMAT_VERSION, "date": date, **asdict(conditions)})


def outcome_line(point: Point, outcome: Outcome) -> bytes:
    return _line({**asdict(point), "outcome": "timed", **asdict(outcome)})


def load_sweep(path: Path) -> Sweep:
    rows, cut_line = _rows(path)
    if not rows:
        raise UnreadableRun(f"{path} cannot be read as a sweep: it is empty")
    header, outcomes = rows.pop(number := min(rows)), {}
    require_format(path, header, "sweep", "sweep_format_version", FORMAT_VERSION)
    try:
        conditions, date = _conditions(header), as_text(header["date"])
        for number in rows:
            outcomes[_point(rows[number])] = _outcome(rows[number])
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise UnreadableRun(f"{path} is damaged on line {number}: {error!r}") from error
    return Sweep(conditions, date, outcomes, cut_line)


def _rows(path: Path) -> tuple[dict[int, Any], int | None]:
    """By line number, and the number of a last line that an interrupted write left unfinished."""
    try:
        lines = path.read_bytes().split(b"\n")
    except OSError as error:
        raise UnreadableRun(f"{path} cannot be read as a sweep: {error}") from error
    rows: dict[int, Any] = {}
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                rows[number] = json.loads(line)
        except ValueError as error:
            if rows and number == len(lines):
                return rows, number
            raise UnreadableRun(
                f"{path} cannot be read as a sweep: line {number} is not valid JSON"
            ) from error
    return rows, None


def _line(entry: Mapping[str, object]) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _conditions(header: Mapping[str, Any]) -> Conditions:
    m, n, k = (int(as_positive("size", size)) for size in header["shape"])
    gpu, sources = parse_gpu(header["gpu"]), as_text(header["kernel_sources"])
    return Conditions((m, n, k), gpu, dict(header["versions"]), sources)


def _point(row: Mapping[str, Any]) -> Point:
    backend, stage = as_text(row["backend"]), as_text(row["stage"])
    return Point(backend, stage, Config(**row["config"]), _count(row["out_vector"]))


def _outcome(row: Mapping[str, Any]) -> Outcome:
    if row["outcome"] != "timed":
        return parse_untimed(row)
    return Timed(
        seconds=as_positive("time", row["seconds"]),
        ratio=as_positive("ratio", row["ratio"]),
        error=float(row["error"]),
        predicted_seconds=as_positive("prediction", row["predicted_seconds"]),
        calibrated=bool(row["calibrated"]),
        blocks_per_sm=_count(row["blocks_per_sm"]),
    )


def _count(value: Any) -> int | None:
    return None if value is None else int(value)

"""A saved run: pytest-benchmark's JSON, with a format version and this suite's figures in it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

FORMAT_VERSION = 1
PUBLIC_STAGES = ("matmul", "matmul_split", "linear")
"""The rows that are the public functions."""


class UnreadableRun(ValueError):
    """A file is damaged, foreign, or from a later release."""


@dataclass(frozen=True)
class Key:
    """Names a benchmark from run to run, so it holds no stage number and no tile size."""

    op: str
    dtype: str
    shape: tuple[int, ...]
    layout: str
    stage: str
    backend: str
    sustained: bool = False

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        shape = tuple(map(int, entry["shape"]))
        names = entry["layout"], entry["stage"], entry["backend"]
        return cls(entry["op"], entry["dtype"], shape, *names, entry.get("sustained", False))

    @property
    def problem(self) -> str:
        load = "-sustained" if self.sustained else ""
        return f"{self.dtype}-{'x'.join(map(str, self.shape))}-{self.layout}{load}"

    @property
    def id(self) -> str:
        return f"{self.problem}-{self.stage}-{self.backend}"


@dataclass(frozen=True)
class Timing:
    seconds: float
    """The median."""
    stats: Mapping[str, float]
    """pytest-benchmark's statistics of the GPU seconds per launch."""
    ratio: float
    """The median of cuBLAS's time over this kernel's, pair by pair."""
    ratio_quartiles: tuple[float, float]
    error: float
    config: str
    note: str


@dataclass(frozen=True)
class Untimed:
    outcome: str
    """`skipped` or `failed`."""
    why: str


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    sm_count: int
    driver: str | None
    power_limit_watts: int | None
    max_sm_clock_mhz: int | None


@dataclass(frozen=True)
class Run:
    date: str
    commit: str
    gpu: Gpu
    versions: Mapping[str, str | None]
    timings: Mapping[Key, Timing]
    untimed: Mapping[Key, Untimed]
    keys: Sequence[Key]
    """Of both, in the order in which they ran."""
    families: Mapping[str, Sequence[str]]
    """The ids that were selected, also those that a run which stopped early never reached."""


def parse_run(document: Mapping[str, Any]) -> Run:
    machine, commit = document["machine_info"], document["commit_info"]
    timings = {Key.from_json(b["params"]): _timing(b) for b in document["benchmarks"]}
    untimed = {Key.from_json(u): Untimed(u["outcome"], u["why"]) for u in document["untimed"]}
    position = {name: index for index, name in enumerate(document["order"])}
    return Run(
        date=document["datetime"][:10],
        commit=commit["id"][:12] + (" with changes" if commit["dirty"] else ""),
        gpu=Gpu(**{name: machine["gpu"][name] for name in Gpu.__annotations__}),
        versions=dict(machine["versions"]),
        timings=timings,
        untimed=untimed,
        keys=sorted([*timings, *untimed], key=lambda key: position[key.id]),
        families=dict(document.get("families", {})),
    )


def load_run(path: Path) -> Run:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UnreadableRun(f"{path} cannot be read: {error}") from error
    version = document.get("format_version") if isinstance(document, dict) else None
    if version is None:
        raise UnreadableRun(f"{path} is not a gemm-suite run: it has no format_version")
    if version != FORMAT_VERSION:
        raise UnreadableRun(
            f"{path} has format version {version!r}, and this release reads {FORMAT_VERSION}"
        )
    try:
        return parse_run(document)
    except (KeyError, TypeError, ValueError) as error:
        raise UnreadableRun(f"{path} is damaged: {error!r}") from error


def _timing(benchmark: Mapping[str, Any]) -> Timing:
    stats, figures = benchmark["stats"], benchmark["extra_info"]
    if not (seconds := float(stats["median"])) > 0:
        raise ValueError(f"a median of {seconds} seconds")
    low, high = map(float, figures["ratio_quartiles"])
    return Timing(
        seconds=seconds,
        stats=stats,
        ratio=float(figures["ratio"]),
        ratio_quartiles=(low, high),
        error=float(figures["error"]),
        config=figures["config"],
        note=figures["note"],
    )

"""A saved run: pytest-benchmark's JSON, with a format version and this suite's figures in it."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

FORMAT_VERSION = 1
PUBLIC_STAGES = (
    "matmul",
    "matmul_split",
    "linear",
    "gated_linear",
    "scaled_matmul",
    "grouped_matmul",
    "quantize",
)
"""The rows that are the public functions."""
_ELEMENT_BYTES = {"bf16": 2, "fp16": 2, "fp32": 4, "tf32": 4, "e4m3": 1}
_SIZES = {"transpose": 2, "quantize": 2, "batched": 4, "grouped": 4}
"""In a shape, if not M, N and K."""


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
        op, dtype, shape = as_text(entry["op"]), entry["dtype"], tuple(map(int, entry["shape"]))
        if len(shape) != _SIZES.get(op, 3) or min(shape) < 1:
            raise ValueError(f"a {op} of shape {shape}")
        if dtype not in _ELEMENT_BYTES:
            raise ValueError(f"the dtype {dtype!r}")
        layout, stage, backend = (as_text(entry[name]) for name in ("layout", "stage", "backend"))
        return cls(op, dtype, shape, layout, stage, backend, bool(entry.get("sustained")))

    @property
    def problem(self) -> str:
        load = "-sustained" if self.sustained else ""
        return f"{self.dtype}-{'x'.join(map(str, self.shape))}-{self.layout}{load}"

    @property
    def id(self) -> str:
        return f"{self.problem}-{self.stage}-{self.backend}"

    @property
    def flops(self) -> int:
        sizes = self.shape[1:] if self.op == "grouped" else self.shape
        return {"transpose": 0, "quantize": 0, "gated": 4}.get(self.op, 2) * math.prod(sizes)

    @property
    def work(self) -> float:
        """In TFLOP, or if it multiplies nothing, in GB."""
        return self.flops / 1e12 or self.bytes / 1e9

    @property
    def bytes(self) -> int:
        """The least that must move: each matrix once, and no scales."""
        size = _ELEMENT_BYTES[self.dtype]
        if len(self.shape) == 2:
            return math.prod(self.shape) * (size + (1 if self.op == "quantize" else size))
        *batch, m, n, k = self.shape
        weights, like_c = 1 + (self.op == "gated"), 1 + (self.op == "residual")
        like_a = math.prod(batch) if self.op == "batched" else 1
        inputs = like_a * m * k + math.prod(batch) * weights * k * n
        return inputs * size + like_a * like_c * m * n * max(size, 2)


@dataclass(frozen=True)
class Timing:
    seconds: float
    """The median."""
    stats: Mapping[str, float]
    """pytest-benchmark's statistics of the GPU seconds per launch."""
    ratio: float
    """The median of cuBLAS's time over this kernel's, pair by pair."""
    ratio_quartiles: tuple[float, float]
    reference_seconds: float
    error: float
    config: str
    note: str
    place: str = ""
    """Of a user's kernel, among the lessons."""


@dataclass(frozen=True)
class Untimed:
    outcome: str
    """`skipped` or `failed`. In a sweep, `dropped` as impossible or `failed`."""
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
    finished: str
    """In ISO format, in UTC."""
    commit: str
    kernel_sources: str
    """Their digest."""
    gpu: Gpu
    versions: Mapping[str, str | None]
    timings: Mapping[Key, Timing]
    untimed: Mapping[Key, Untimed]
    keys: Sequence[Key]
    """Of both, in the order in which they ran."""
    families: Mapping[str, Sequence[str]]
    """The ids that were selected, also those that a run which stopped early never reached."""
    caveats: Sequence[str] = ()
    """That its Triton was untested, and which kernels that could not build."""

    @property
    def date(self) -> str:
        return self.finished[:10]

    def only(self, keys: Collection[Key]) -> Self:
        """A family keeps the functions and back ends that are left whole."""
        gone = {key.id for key in self.keys if key not in keys}

        def left_whole(ids: Sequence[str]) -> list[str]:
            broken = {tuple(x.rsplit("-", 2)[1:]) for x in ids if x in gone}
            return [x for x in ids if tuple(x.rsplit("-", 2)[1:]) not in broken]

        return replace(
            self,
            timings={key: x for key, x in self.timings.items() if key in keys},
            untimed={key: x for key, x in self.untimed.items() if key in keys},
            keys=[key for key in self.keys if key in keys],
            families={name: left_whole(ids) for name, ids in self.families.items()},
        )


def parse_run(document: Mapping[str, Any]) -> Run:
    machine, commit = document["machine_info"], document["commit_info"]
    timings = {Key.from_json(b["params"]): _timing(b) for b in document["benchmarks"]}
    untimed = {Key.from_json(u): parse_untimed(u) for u in document["untimed"]}
    position = {name: index for index, name in enumerate(document["order"])}
    return Run(
        finished=as_text(document["datetime"]),
        commit=commit["id"][:12] + (" with changes" if commit["dirty"] else ""),
        kernel_sources=as_text(commit["kernel_sources"]),
        gpu=parse_gpu(machine["gpu"]),
        versions=dict(machine["versions"]),
        timings=timings,
        untimed=untimed,
        keys=sorted([*timings, *untimed], key=lambda key: position[key.id]),
        families={name: _ids(ids) for name, ids in dict(document.get("families", {})).items()},
        caveats=[as_text(line) for line in document.get("caveats", ())],
    )


def load_run(path: Path) -> Run:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UnreadableRun(f"{path} cannot be read: {error}") from error
    require_format(path, document, "run", "format_version", FORMAT_VERSION)
    try:
        return parse_run(document)
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise UnreadableRun(f"{path} is damaged: {error!r}") from error


def require_format(path: Path, document: object, kind: str, field: str, readable: int) -> None:
    version = document.get(field) if isinstance(document, dict) else None
    if version is None:
        raise UnreadableRun(f"{path} is not a gemm-suite {kind}: it has no {field}")
    if version != readable:
        raise UnreadableRun(
            f"{path} has format version {version!r}, and this release reads {readable}"
        )


def parse_gpu(entry: Mapping[str, Any]) -> Gpu:
    for name, kind in Gpu.__annotations__.items():
        if not isinstance(entry[name], kind):
            raise TypeError(f"the GPU's {name} is {entry[name]!r}")
    return Gpu(**{name: entry[name] for name in Gpu.__annotations__})


def _timing(benchmark: Mapping[str, Any]) -> Timing:
    stats, figures = benchmark["stats"], benchmark["extra_info"]
    low, high = (as_positive("ratio", quartile) for quartile in figures["ratio_quartiles"])
    return Timing(
        seconds=as_positive("median", stats["median"]),
        stats=stats,
        ratio=as_positive("ratio", figures["ratio"]),
        ratio_quartiles=(low, high),
        reference_seconds=as_positive("reference time", figures["reference_seconds"]),
        error=float(figures["error"]),
        config=as_text(figures["config"]),
        note=as_text(figures["note"]),
        place=as_text(figures.get("place", "")),
    )


def parse_untimed(entry: Mapping[str, Any]) -> Untimed:
    return Untimed(as_text(entry["outcome"]), as_text(entry["why"]))


def _ids(ids: Sequence[Any]) -> list[str]:
    if malformed := [each for each in ids if as_text(each).count("-") < 4]:
        raise ValueError(f"the id {malformed[0]!r}")
    return list(ids)


def as_positive(name: str, value: Any) -> float:
    if not 0 < (number := float(value)) < math.inf:
        raise ValueError(f"a {name} of {number}")
    return number


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} in place of text")
    return value

"""The public functions over many problems: a line for each problem, and one for each family."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .lessons import GLUON, dialect
from .naming import TWINS, USER
from .runs import PUBLIC_STAGES, Key, Run


@dataclass(frozen=True)
class Standing:
    """One back end's results in one family."""

    ratios: Sequence[float]
    untimed: int

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.ratios)

    @property
    def losses(self) -> str:
        return f"{sum(ratio < 1 for ratio in self.ratios)} of {len(self.ratios)}"

    @property
    def why_no_mean(self) -> str | None:
        if self.untimed:  # a mean of the rest could flatter
            return f"{self.untimed} of {self.untimed + len(self.ratios)} not timed"
        return None if self.ratios else "not run"


def standings(run: Run) -> dict[str, dict[str, Standing]]:
    """By family and function, then by back end."""
    return {
        label: {twin: row.get(twin, Standing([], untimed=0)) for twin in TWINS}
        for label, row in _every_standing(run).items()
        if USER not in row
    }


def user_summaries(run: Run) -> Iterator[str]:
    for label, row in _every_standing(run).items():
        if own := row.get(USER):
            yield f"{label}: " + (
                own.why_no_mean
                or f"mean {own.mean:.3f}, worst {min(own.ratios):.3f}, losses {own.losses}"
            )


def _every_standing(run: Run) -> dict[str, dict[str, Standing]]:
    ratios = {key.id: timing.ratio for key, timing in run.timings.items()}

    def standing(ids: Sequence[str]) -> Standing:
        timed = [ratios[member] for member in ids if member in ratios]
        return Standing(timed, untimed=len(ids) - len(timed))

    rows = _rows((name, member) for name, members in run.families.items() for member in members)
    return {label: {x: standing(ids) for x, ids in row.items()} for label, row in rows.items()}


def format_listing(run: Run, keys: Sequence[Key]) -> Iterator[str]:
    """`keys` are timed."""

    def cell(key: Key) -> str:
        timing, mark = run.timings[key], "*" if dialect(run, key) == GLUON else " "
        return f"{mark}{timing.seconds * 1e6:9.2f}{timing.ratio:8.3f}"

    by_id = {key.id: cell(key) for key in keys}
    if keys:
        yield from _header("problem", f"{'µs':>10}{'ratio':>8}", width=58)
    for label, twins in _rows((key.problem, key.id) for key in keys).items():
        cells = ("".join(by_id[x] for x in twins[twin]) for twin in TWINS)
        yield "{:<58} |{:<18} |{}".format(label, *cells).rstrip()


def format_families(run: Run) -> Iterator[str]:
    if not (rows := standings(run)):
        return
    yield from _header("family", f"{'mean':>7}{'worst':>7}{'losses':>12}", width=28)
    for label, twins in rows.items():
        yield "{:<28} |{:<26} |{}".format(label, *map(_summary, twins.values())).rstrip()
    yield "mean: the geometric mean of the ratios. losses: ratios below 1."


def _summary(standing: Standing) -> str:
    if reason := standing.why_no_mean:
        return f" {reason}"
    return f"{standing.mean:7.3f}{min(standing.ratios):7.3f}{standing.losses:>12}"


def _rows(named_ids: Iterable[tuple[str, str]]) -> dict[str, dict[str, list[str]]]:
    rows: defaultdict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, member in named_ids:
        _, stage, backend = member.rsplit("-", 2)
        if stage in PUBLIC_STAGES or backend == USER:
            rows[f"{name} {stage}"][backend].append(member)
    return rows


def _header(label: str, columns: str, width: int) -> Iterator[str]:
    yield ""
    yield f"{'':<{width}} |{'CUDA':^{len(columns)}} |{'Triton':^{len(columns)}}".rstrip()
    yield f"{label:<{width}} |{columns} |{columns}"
    yield "-+".join("-" * size for size in (width, len(columns), len(columns)))

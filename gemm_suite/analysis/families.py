"""The public functions over many problems: a line for each problem, and one for each family."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .runs import PUBLIC_STAGES, Key, Run

_TWINS = ("cuda", "triton")


def format_listing(run: Run, keys: Sequence[Key]) -> Iterator[str]:
    """`keys` are timed."""
    timings = {key.id: run.timings[key] for key in keys}
    if keys:
        yield from _header("problem", f"{'µs':>10}{'ratio':>8}", width=58)
    for label, twins in _rows((key.problem, key.id) for key in keys).items():
        cells = (
            "".join(f"{timings[x].seconds * 1e6:10.2f}{timings[x].ratio:8.3f}" for x in twins[twin])
            for twin in _TWINS
        )
        yield "{:<58} |{:<18} |{}".format(label, *cells).rstrip()


def format_families(run: Run) -> Iterator[str]:
    ratios = {key.id: timing.ratio for key, timing in run.timings.items()}
    rows = _rows((name, member) for name, members in run.families.items() for member in members)
    if rows:
        yield from _header("family", f"{'mean':>7}{'worst':>7}{'losses':>12}", width=28)
    for label, twins in rows.items():
        cells = (_summary(twins[twin], ratios) for twin in _TWINS)
        yield "{:<28} |{:<26} |{}".format(label, *cells).rstrip()
    if rows:
        yield "mean: the geometric mean of the ratios. losses: ratios below 1."


def _summary(ids: Sequence[str], ratio_of: Mapping[str, float]) -> str:
    if untimed := sum(member not in ratio_of for member in ids):
        return f" {untimed} of {len(ids)} not timed"  # a mean of the rest could flatter
    if not (ratios := [ratio_of[member] for member in ids]):
        return ""
    losses = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
    return f"{statistics.geometric_mean(ratios):7.3f}{min(ratios):7.3f}{losses:>12}"


def _rows(named_ids: Iterable[tuple[str, str]]) -> dict[str, dict[str, list[str]]]:
    rows: defaultdict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, member in named_ids:
        _, stage, backend = member.rsplit("-", 2)
        if stage in PUBLIC_STAGES:
            rows[f"{name} {stage}"][backend].append(member)
    return rows


def _header(label: str, columns: str, width: int) -> Iterator[str]:
    yield ""
    yield f"{'':<{width}} |{'CUDA':^{len(columns)}} |{'Triton':^{len(columns)}}".rstrip()
    yield f"{label:<{width}} |{columns} |{columns}"
    yield "-+".join("-" * size for size in (width, len(columns), len(columns)))

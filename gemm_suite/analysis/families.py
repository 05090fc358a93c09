"""The public functions over many problems: a line for each problem, and one for each family."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .runs import PUBLIC_STAGES, Key, Run

_TWINS = ("cuda", "triton")


def format_listing(run: Run, keys: Sequence[Key]) -> Iterator[str]:
    """`keys` are timed."""
    if keys:
        yield from _header("problem", f"{'µs':>10}{'ratio':>8}", width=58)
    for label, twins in _rows((key.problem, key) for key in keys).items():
        timings = ([run.timings[key] for key in twins[twin]] for twin in _TWINS)
        cells = (
            "".join(f"{t.seconds * 1e6:10.2f}{t.ratio:8.3f}" for t in each) for each in timings
        )
        yield "{:<58} |{:<18} |{}".format(label, *cells).rstrip()


def format_families(run: Run) -> Iterator[str]:
    rows = _rows((name, key) for name, keys in run.families.items() for key in keys)
    if rows:
        yield from _header("family", f"{'mean':>7}{'worst':>7}{'losses':>12}", width=28)
    for label, twins in rows.items():
        yield "{:<28} |{:<26} |{}".format(
            label, *(_summary(run, twins[t]) for t in _TWINS)
        ).rstrip()
    if rows:
        yield "mean: the geometric mean of the ratios. losses: ratios below 1."


def _summary(run: Run, keys: Sequence[Key]) -> str:
    if untimed := sum(key not in run.timings for key in keys):
        return f" {untimed} of {len(keys)} not timed"  # a mean of the rest could flatter
    if not (ratios := [run.timings[key].ratio for key in keys]):
        return ""
    losses = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
    return f"{statistics.geometric_mean(ratios):7.3f}{min(ratios):7.3f}{losses:>12}"


def _rows(named: Iterable[tuple[str, Key]]) -> dict[str, dict[str, list[Key]]]:
    rows: defaultdict[str, dict[str, list[Key]]] = defaultdict(lambda: defaultdict(list))
    for name, key in named:
        if key.stage in PUBLIC_STAGES:
            rows[f"{name} {key.stage}"][key.backend].append(key)
    return rows


def _header(label: str, columns: str, width: int) -> Iterator[str]:
    yield ""
    yield f"{'':<{width}} |{'CUDA':^{len(columns)}} |{'Triton':^{len(columns)}}".rstrip()
    yield f"{label:<{width}} |{columns} |{columns}"
    yield "-+".join("-" * size for size in (width, len(columns), len(columns)))

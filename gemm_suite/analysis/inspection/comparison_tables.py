"""A comparison as cells of text, for the terminal and for the tutorial."""

from typing import NamedTuple

from ..counters import shown
from ..lessons import GLUON, dialect
from ..naming import BACKEND_NAMES, TWINS, title
from ..recorded import recorded_run
from ..runs import Key
from .comparison import Comparison, ConfigChange, speed

_NOTABLE_FACTOR = 1.2


class Cells(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def config_table(comparison: Comparison) -> Cells:
    """A change that both twins make stands once."""
    twins: dict[ConfigChange, list[str]] = {}
    for twin in TWINS:
        for change in comparison.config_changes(twin):
            twins.setdefault(change, []).append(BACKEND_NAMES[twin])
    rows = [
        ["both" if len(who) > 1 else who[0], change.what] + [change.why] * bool(comparison.step)
        for change, who in twins.items()
    ]
    return Cells(["twin", "config"] + ["why"] * bool(comparison.step), rows)


def results_table(comparison: Comparison) -> Cells:
    """Speeds, each with its gain over the first row's, and then counters. It may have no rows."""
    if not (named := comparison.rows()):
        return Cells([], [])
    (first, *_), run = named.values(), recorded_run()
    problems = {name: title(next(iter(twins.values()))) for name, twins in named.items()}
    is_one_problem = len(set(problems.values())) == 1

    def cell(key: Key | None) -> str:
        if key is None:
            return ""
        text = f"{shown(speed(key))} {'TFLOP/s' if key.flops else 'GB/s'}"
        if key not in first.values() and key.backend in first:
            text += f", ×{speed(key) / speed(first[key.backend]):.2f}"
        return text + f" ({GLUON})" * (dialect(run, key) == GLUON)

    rows = [
        [name if is_one_problem else f"{name}: {problems[name]}", *map(cell, map(row.get, TWINS))]
        for name, row in named.items()
    ]
    last = named[comparison.after.name]
    errors = {x: [run.timings[y[x]].error for y in (first, last)] for x in first if x in last}
    if any(max(pair) > _NOTABLE_FACTOR * min(pair) for pair in errors.values()):
        rows.append(["error", *(" → ".join(f"{y:.1e}" for y in errors.get(x, ())) for x in TWINS)])
    for name, twins in comparison.counters().items():
        rows.append([name, *(" → ".join(map(shown, twins.get(x, ()))) for x in TWINS)])
    corner = problems[comparison.after.name] if is_one_problem else ""
    return Cells([corner, *(BACKEND_NAMES[twin] for twin in TWINS)], rows)

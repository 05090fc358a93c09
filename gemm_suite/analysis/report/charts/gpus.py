"""One GPU against others, on the problems that all of them ran."""

import itertools
from collections.abc import Sequence

from matplotlib.figure import Figure

from ...naming import TWINS, title
from ...runs import Key, Run
from .drawing import MARKERS, PALETTE, REFERENCE_LINE, name_rows, panels, twin_style
from .shapes import matmul_rows

_MOST_PROBLEMS = 32


def shared_rows(runs: Sequence[Run]) -> list[Key]:
    keys = [key for key in matmul_rows(runs[0]) if all(key in run.timings for run in runs)]
    problems = list(dict.fromkeys(key.problem for key in keys))[:_MOST_PROBLEMS]
    return [key for key in keys if key.problem in problems]


def draw_gpus(runs: Sequence[Run], keys: Sequence[Key]) -> Figure:
    (base, *others), rows = runs, list(dict.fromkeys(map(title, keys)))
    twins = [twin for twin in TWINS if any(key.backend == twin for key in keys)]
    figure, all_axes = panels(len(twins), height=2 + 0.24 * len(rows), share_rows=True)
    for axes, twin in zip(all_axes, twins, strict=True):
        own = [key for key in keys if key.backend == twin]
        heights = [rows.index(title(key)) for key in own]
        axes.axvline(1, label=base.gpu.name, **REFERENCE_LINE)
        # Green first: elsewhere, the first two colours mean the twins.
        styles = itertools.islice(zip(itertools.cycle(PALETTE), itertools.cycle(MARKERS)), 2, None)
        for run, (color, marker) in zip(others, styles, strict=False):
            speeds = [base.timings[key].seconds / run.timings[key].seconds for key in own]
            axes.scatter(speeds, heights, color=color, marker=marker, label=run.gpu.name)
        name_rows(axes, rows)
        axes.grid(axis="y")
        axes.set(
            title=f"matmul in {twin_style(base, keys, twin)['label']}", xlabel="relative speed"
        )
    for axes in all_axes[1:]:
        axes.sharex(all_axes[0])
    all_axes[0].autoscale(axis="x")
    return figure

"""The cost model's predictions against a sweep's measurements."""

import itertools

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from ...lessons import GLUON, library_dialect
from ...naming import BACKEND_NAMES
from ...sweep.findings import Outcomes, timed_by_kernel
from .drawing import MARKERS, PALETTE, REFERENCE_LINE, panels, plain_numbers

_BAND = 0.1


def draw_predictions(outcomes: Outcomes) -> Figure:
    """A panel for each back end."""
    kernels = timed_by_kernel(outcomes)
    names = {kernel: kernel.partition(".")[::2] for kernel in kernels}
    backends, stages = (sorted(set(column)) for column in zip(*names.values(), strict=True))
    styles = zip(itertools.cycle(PALETTE), itertools.cycle(MARKERS))
    style_of = dict(zip(stages, styles, strict=False))
    figure, all_axes = panels(len(backends), height=5, share_rows=True)
    times = []
    for kernel, timed in kernels.items():
        backend, stage = names[kernel]
        measured = [x.seconds * 1e6 for x in timed.values()]
        predicted = [x.predicted_seconds * 1e6 for x in timed.values()]
        label = stage + f" ({GLUON} in Triton)" * (library_dialect(stage) == GLUON)
        label += "" if all(x.calibrated for x in timed.values()) else " (not fitted)"
        color, marker = style_of[stage]
        axes = all_axes[backends.index(backend)]
        axes.scatter(measured, predicted, 12, color, marker=marker, alpha=0.7, label=label)
        times += measured + predicted
    for axes, backend in zip(all_axes, backends, strict=True):
        _frame(axes, min(times) / 1.2, max(times) * 1.2)
        axes.set_title(BACKEND_NAMES.get(backend, backend))
    all_axes[0].set_ylabel("predicted, µs")
    return figure


def _frame(axes: Axes, low: float, high: float) -> None:
    ends = low, high
    axes.plot(ends, ends, label="predicted = measured", **REFERENCE_LINE)
    below, above = ([end * (1 + side * _BAND) for end in ends] for side in (-1, 1))
    axes.fill_between(ends, below, above, color="0.9", zorder=0, label=f"within {_BAND:.0%}")
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="measured, µs")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if high < 30 * low else (1, 3)))
        plain_numbers(axis)

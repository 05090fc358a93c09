"""What each stage gains over the one that it follows, on the shape that it is for."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from gemm_suite.registry.steps import STEPS, UNTUNED

from ...lessons import GLUON, dialect
from ...naming import BACKEND_NAMES, TWINS, sizes
from ...runs import Key, Run
from .drawing import BAR_STYLES, REFERENCE_LINE, name_rows, panels, plain_numbers


def step_rows(run: Run) -> list[Key]:
    """Each step's, in the first type that it was timed in, if the earlier stage was too."""
    found = []
    for name, step in STEPS.items():
        wanted = name, step.op, step.shape
        rows = [key for key in run.timings if (key.stage, key.op, key.shape) == wanted]
        found += [x for x in rows if x.problem == rows[0].problem and _earlier(x) in run.timings]
    return found


def draw_steps(run: Run, keys: Sequence[Key]) -> Figure:
    def label(key: Key, before: Key) -> str:
        return f"{before.stage} → {key.stage}, {sizes(key.shape)}"

    def gain(key: Key, before: Key) -> float:
        return run.timings[before].seconds / run.timings[key].seconds

    pairs = [(key, _earlier(key)) for key in keys]
    names = list(dict.fromkeys(label(*pair) for pair in pairs))
    figure, all_axes = panels(len(TWINS), height=1.8 + 0.27 * len(names), share_rows=True)
    all_axes[1].sharex(all_axes[0])
    for axes, twin in zip(all_axes, TWINS, strict=True):
        for key, before in (pair for pair in pairs if pair[0].backend == twin):
            row, whole = names.index(label(key, before)), gain(key, before)
            style = BAR_STYLES[GLUON if dialect(run, key) == GLUON else twin]
            axes.barh(row, whole - 1, 0.7, left=1, **style)
            alone = whole
            if (untuned := replace(key, stage=key.stage + UNTUNED)) in run.timings:
                alone, legend = gain(untuned, before), "the idea alone, before retuning"
                axes.scatter(alone, row, 22, "white", edgecolors="black", zorder=3, label=legend)
            place = max(1, whole, alone), row
            axes.annotate(f"×{whole:.2f}", place, (6, -3), textcoords="offset points", size=8)
        axes.axvline(1, **REFERENCE_LINE)
        axes.set(xscale="log", xlabel="speed over the stage before", title=BACKEND_NAMES[twin])
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.margins(x=0.15)
        plain_numbers(axes.xaxis)
        name_rows(axes, names)
    return figure


def _earlier(key: Key) -> Key:
    step = STEPS[key.stage]
    return replace(key, stage=step.baseline or step.after)

"""The look that all charts share. No series differs from another by colour alone."""

import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ...lessons import GLUON, dialect
from ...naming import BACKEND_NAMES, TWINS
from ...runs import Key, Run

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
TWIN_STYLES: dict[str, dict[str, Any]] = {
    twin: {"color": color, "marker": marker}
    for twin, color, marker in zip(TWINS, PALETTE, MARKERS, strict=False)
}
BAR_STYLES: dict[str, dict[str, Any]] = {
    "cuda": {"color": PALETTE[0], "label": "CUDA"},
    "triton": {"color": PALETTE[1], "hatch": "///", "label": "plain Triton"},
    GLUON: {"color": PALETTE[3], "hatch": "xxx", "label": "Triton's Gluon"},
}
REFERENCE_LINE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
_BAR = 0.4
_TITLE_LETTERS_PER_INCH = 10


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rc("axes", axisbelow=True, titlesize=10)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("grid", color="0.9")
        matplotlib.rc("hatch", color="white")
        matplotlib.rc("legend", frameon=False)
        matplotlib.rc("text", parse_math=False)  # a $ in a run's text stays one
        yield


def panels(count: int, height: float, share_rows: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(11 if count > 1 else 8.5, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, sharey=share_rows)[0])


def twin_style(run: Run, keys: Sequence[Key], twin: str) -> dict[str, Any]:
    """For points. The library chooses a kernel for each, so the label counts those in Gluon."""
    dialects = [dialect(run, key) for key in keys if key.backend == twin]
    count = dialects.count(GLUON)
    label = BACKEND_NAMES[twin] + f" ({count} of {len(dialects)} in {GLUON})" * bool(count)
    return TWIN_STYLES[twin] | {"label": label}


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """From the top down."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def twin_bars(axes: Axes, rows: Mapping[str, Mapping[str, float]], unit: str) -> None:
    """`rows` are by name, then by a key of BAR_STYLES."""
    for kind, style in BAR_STYLES.items():
        offset = -_BAR / 2 if kind == "cuda" else _BAR / 2
        if found := {i + offset: row[kind] for i, row in enumerate(rows.values()) if kind in row}:
            axes.barh(list(found), list(found.values()), _BAR, **style)
            for y, value in found.items():  # in a column, clear of the reference's line
                text = f"{value:.0f}" if value >= 100 else f"{value:.1f}"
                axes.text(1.01, y, text, size=8, va="center", transform=axes.get_yaxis_transform())
    name_rows(axes, list(rows))
    axes.set_xlabel(unit)
    axes.margins(x=0.02)
    axes.grid(axis="y")


def plain_numbers(axis: Any) -> None:
    """On a logarithmic axis, in place of powers."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def as_png(figure: Figure, title: str) -> bytes:
    # matplotlib's own wrapping would read a $ as mathematics.
    lines = textwrap.fill(title, int(_TITLE_LETTERS_PER_INCH * figure.get_figwidth()))
    figure.suptitle(lines, fontweight="bold", fontsize=11)
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return image.getvalue()

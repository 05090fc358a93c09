"""Drawings of what lies where: tiles, threads, banks and tile orders."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gemm_suite.analysis.report.charts.drawing import PALETTE

OF_A, OF_B, OF_C = PALETTE[:3]


def _box(axes: Axes, left: float, top: float, width: float, height: float, **style: Any) -> None:
    axes.add_patch(Rectangle((left, top), width, height, ec="0.3", lw=0.6, **style))


def _as_paper(axes: Axes) -> None:
    axes.set_aspect("equal")
    axes.autoscale()
    axes.invert_yaxis()
    axes.axis("off")


def _three_matrices(axes: Axes, side: float, depth: float, gap: float) -> None:
    """A to the left of C and B above it, so that an element of C lines up with what it reads."""
    for name, left, top, width, height in (
        ("A", -gap - depth, 0, depth, side),
        ("B", 0, -gap - depth, side, depth),
        ("C", 0, 0, side, side),
    ):
        _box(axes, left, top, width, height, fc="0.97")
        axes.text(left + width - gap / 2, top + height - gap / 2, name, ha="right", size=13)


def tiling(sizes: tuple[int, int, int]) -> Figure:
    (bm, bn, bk), figure = sizes, Figure((6.5, 5), layout="constrained")
    axes, side, depth, gap = figure.subplots(), 3 * bm, 8 * bk, 24
    _three_matrices(axes, side, depth, gap)
    for step in range(depth // bk):
        k, alpha = -gap - depth + step * bk, 1 if step == 2 else 0.25
        _box(axes, k, bm, bk, bm, fc=OF_A, alpha=alpha)
        _box(axes, bn, k, bn, bk, fc=OF_B, alpha=alpha)
    _box(axes, bn, bm, bn, bm, fc=OF_C, alpha=0.6)
    slab = -gap - depth + 2.5 * bk
    axes.text(1.5 * bn, 1.5 * bm, "a tile,\nBM × BN", ha="center", va="center")
    axes.text(slab, bm - 8, "a slab,\nBM × BK", ha="center")
    axes.text(2 * bn + 8, slab, "a slab,\nBK × BN", va="center")
    axes.text(-gap - depth / 2, 2 * bm + 28, "steps along K →", ha="center")
    _as_paper(axes)
    return figure


def coalescing(elements: dict[str, list[tuple[int, int]]]) -> Figure:
    figure, side, depth, gap = Figure((9, 5.3), layout="constrained"), 34, 16, 2
    for axes, (name, own) in zip(figure.subplots(1, 2), elements.items(), strict=True):
        _three_matrices(axes, side, depth, gap)
        rows, cols = (set(x) for x in zip(*own, strict=True))
        for row in rows:
            _box(axes, -gap - depth, row, 8, 1, fc=OF_A, alpha=0.2)
            _box(axes, -gap - depth, row, 1, 1, fc=OF_A)
        for sector in (sectors := {col // 8 for col in cols}):
            _box(axes, 8 * sector, -gap - depth, 8, 1, fc=OF_B, alpha=0.2)
        for col in cols:
            _box(axes, col, -gap - depth, 1, 1, fc=OF_B)
        for row, col in own:
            _box(axes, col, row, 1, 1, fc=OF_C)
        axes.set_title(f"{name}: {len(rows)} + {len(sectors)} sectors")
        _as_paper(axes)
    figure.supxlabel(
        "One warp at k = 0. Dark: its elements. Pale: the rest of the 32-byte sectors it fetches.",
        size=10,
    )
    return figure


def thread_tiles(tiles: dict[str, tuple[int, int]]) -> Figure:
    figure = Figure((10, 3.6), layout="constrained")
    axes, left = figure.subplots(), 0.0
    for name, (rows, cols) in tiles.items():
        width = max(cols + 4, 11)
        corner = left + (width - cols) / 2 + 0.75
        for row in range(rows):
            _box(axes, corner - 1.5, row, 1, 1, fc=OF_A)
        for col in range(cols):
            _box(axes, corner + col, -1.5, 1, 1, fc=OF_B)
        for row, col in np.ndindex(rows, cols):
            _box(axes, corner + col, row, 1, 1, fc=OF_C, alpha=0.5)
        label = f"{name}\n{rows + cols} for {rows * cols}"
        axes.text(left + width / 2, -2.2, label, ha="center", va="bottom")
        left += width
    figure.supxlabel(
        "One thread, one k: the factors that it reads, of A (left) and B (top), for its "
        "multiply-adds.",
        size=10,
    )
    _as_paper(axes)
    return figure


def banks(layouts: dict[str, list[list[int]]]) -> Figure:
    figure = Figure((9.5, 4.4), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(1, 2), layouts.items(), strict=True):
        for row, places in enumerate(rows):
            for chunk, place in enumerate(places):
                _box(axes, place - 0.5, row - 0.5, 1, 1, fc=OF_B if chunk == 0 else "0.97")
                axes.text(place, row, str(chunk), ha="center", va="center")
        passes = max(np.bincount([places[0] for places in rows]))
        axes.set_title(f"{name}: {passes} pass{'es' * int(passes > 1)}")
        axes.set_xticks(range(8), [f"{4 * i}-{4 * i + 3}" for i in range(8)], size=8)
        axes.set(xlim=(-0.5, 7.5), ylim=(7.5, -0.5), xlabel="banks", ylabel="row of the slab")
    figure.supxlabel(
        "A cell is a 16-byte chunk, numbered along its row. ldmatrix reads chunk 0 of all 8 rows.",
        size=10,
    )
    return figure


def tile_orders(orders: dict[str, tuple[list[tuple[int, int]], int, int, int]]) -> Figure:
    figure = Figure((11, 4.6), layout="constrained")
    colours = ListedColormap([OF_A, "0.95", "0.85"])
    for axes, (name, facts) in zip(figure.subplots(1, 3), orders.items(), strict=True):
        tiles, bm, bn, wave = facts
        rows, cols = np.array(tiles).T
        waves = np.zeros((rows.max() + 1, cols.max() + 1))
        waves[rows, cols] = np.arange(len(tiles)) // wave
        axes.imshow(np.where(waves, 1 + waves % 2, 0), colours, aspect=bm / bn)
        axes.plot(cols[:wave], rows[:wave], color="white", linewidth=0.7)
        of_a, of_b = len(set(rows[:wave])) * bm, len(set(cols[:wave])) * bn
        axes.set_title(f"{name}\n{of_a} rows of A, {of_b} columns of B")
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
    figure.supxlabel(
        "C at 8192³. Blue: the first wave's tiles and their order. Grey: later waves.", size=10
    )
    return figure

"""Drawings of what happens when, and of how fast it can go."""

import math
from typing import Any

from matplotlib.figure import Figure

from gemm_suite.analysis.report.charts.drawing import PALETTE, plain_numbers

from .facts import Points, Span

_KINDS = {"load": (PALETTE[5], ""), "multiply": (PALETTE[1], ""), "store": (PALETTE[3], "///")}


def timelines(panels: dict[str, list[Span]]) -> Figure:
    by_kind = (sorted(spans, key=lambda x: x[1]) for spans in panels.values())
    tracks = [list(dict.fromkeys(x[0] for x in spans)) for spans in by_kind]
    heights = [len(x) for x in tracks]
    figure = Figure((9, 0.9 + 0.33 * sum(heights) + 0.4 * len(panels)), layout="constrained")
    all_axes, legend = figure.subplots(len(panels), sharex=True, height_ratios=heights), {}
    for axes, own, (name, spans) in zip(all_axes, tracks, panels.items(), strict=True):
        for track, kind, start, end, label in spans:
            colour, hatch = _KINDS[kind]
            legend[kind] = axes.barh(
                own.index(track), end - start, 0.8, start, color=colour, ec="white", hatch=hatch
            )
            axes.text((start + end) / 2, own.index(track), label, ha="center", va="center", size=8)
        axes.set_yticks(range(len(own)), own)
        axes.set(ylim=(len(own) - 0.5, -0.5), xticks=[])
        axes.set_title(name, loc="left")
    all_axes[-1].set_xlabel("time →  (a sketch, not a measurement)")
    figure.legend(legend.values(), legend, loc="outside upper right", ncols=3)
    return figure


def waves(panels: dict[str, list[tuple[int, float, float]]]) -> Figure:
    figure = Figure((11, 3.3), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True)
    for axes, (name, own) in zip(all_axes, panels.items(), strict=True):
        for sms, start, end in own:
            axes.bar(start, sms, end - start, align="edge", color=PALETTE[1], ec="white")
            axes.text((start + end) / 2, sms / 2, str(sms), ha="center", va="center")
        axes.set(title=name, xlabel=f"time, in whole tiles: ends at {own[-1][2]:.2f}")
    all_axes[0].set_ylabel("SMs at work")
    return figure


def roofline(
    facts: tuple[dict[str, float], dict[str, float], Points],
) -> Figure:
    (peaks, rates, stages), figure = facts, Figure((11, 5.6), layout="constrained")
    all_axes = figure.subplots(1, len(rates), sharey=True)
    for column, (axes, (memory, rate)) in enumerate(zip(all_axes, rates.items(), strict=True), 1):
        least, most = (3, 3000) if column == 1 else (0.2, 200)
        for dtype, peak in peaks.items():
            roof = [least, peak / rate, most], [least * rate, peak, peak]
            axes.plot(*roof, color="black", linewidth=1)
            axes.text(most, peak * 1.06, f"{dtype} peak", ha="right", size=8)
        points = {i: (x[column], x[0]) for (i, _), x in stages.items() if x[column]}
        for (number, name), (speed, *_) in stages.items():
            is_fp32, label = speed < peaks["fp32"], f"{number} {name}" if column == 1 else None
            style: dict[str, Any] = {
                "color": PALETTE[0 if is_fp32 else 1],
                "marker": "o" if is_fp32 else "s",
            }
            if number in points:
                axes.plot(*points[number], linestyle="", markersize=5, label=label, **style)
        for first, *rest in _huddles(points):
            text, offset = f"{first}-{rest[-1]}" if rest else str(first), (7, -4)
            rightmost = max(points[x] for x in (first, *rest))
            axes.annotate(text, rightmost, offset, textcoords="offset points", size=9)
        axes.set(xscale="log", yscale="log", xlim=(least, most), ylim=(0.3, 1600))
        axes.set(title=f"{memory}, at {rate:.1f} TB/s", xlabel=f"FLOPs for each byte of {memory}")
        axes.grid()
        plain_numbers(axes.xaxis)
        plain_numbers(axes.yaxis)
    all_axes[0].set_ylabel("TFLOP/s")
    figure.legend(loc="outside right center", fontsize=9)
    return figure


def _huddles(points: dict[int, tuple[float, float]]) -> list[list[int]]:
    """Runs of stages that lie too close for a label each."""
    huddles: list[list[int]] = []
    for number, point in points.items():
        before = points.get(number - 1, (math.inf, math.inf))
        across, up = (abs(math.log(x) - math.log(y)) for x, y in zip(point, before, strict=True))
        if across < 0.4 and up < 0.2:
            huddles[-1].append(number)
        else:
            huddles.append([number])
    return huddles

"""Charts of the public functions over many shapes."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from ...families import standings
from ...naming import TWINS, by_problem, problem_name
from ...peak import peak_flops
from ...runs import Key, Run
from .drawing import PALETTE, REFERENCE_LINE, name_rows, panels, plain_numbers, twin_style

_LEAST_ON_A_MAP = 20
_OUTCOMES = {
    "wins by over 10%": (1.1, PALETTE[0], "^", 50),
    "wins by less": (1.0, PALETTE[5], "^", 25),
    "loses by up to 5%": (0.95, PALETTE[1], "v", 25),
    "loses by more": (0.0, PALETTE[4], "v", 60),
}
"""The least ratio of each, and its look."""


def matmul_rows(run: Run) -> list[Key]:
    rows = (key for key in run.timings if key.stage == "matmul" and key.op != "batched")
    return [key for key in rows if not key.sustained]


def size_rows(run: Run) -> list[Key]:
    """The cubes, in the dtype and layout that has the most."""
    series = defaultdict(list)
    for key in sorted(matmul_rows(run), key=lambda key: key.shape):
        if len(set(key.shape)) == 1:
            series[key.dtype, key.layout].append(key)
    curves = [keys for keys in series.values() if len({key.shape for key in keys}) >= 3]
    return max(curves, key=len, default=[])


def draw_sizes(run: Run, keys: Sequence[Key]) -> Figure:
    figure, (speed, ratio) = panels(2, height=4.2)
    cublas = {
        rows[0].shape[0]: rows[0].flops
        / statistics.mean(run.timings[key].reference_seconds for key in rows)
        / 1e12
        for rows in by_problem(keys)
    }
    speed.plot(list(cublas), list(cublas.values()), label="cuBLAS", zorder=3, **REFERENCE_LINE)
    ratio.axhline(1, **REFERENCE_LINE)
    for twin in TWINS:
        if timings := {key: run.timings[key] for key in keys if key.backend == twin}:
            sides = [key.shape[0] for key in timings]
            tflops = [key.flops / timing.seconds / 1e12 for key, timing in timings.items()]
            style = twin_style(run, keys, twin)
            speed.plot(sides, tflops, **style)
            ratio.plot(sides, [timing.ratio for timing in timings.values()], **style)
    for axes, unit in ((speed, "TFLOP/s"), (ratio, "ratio to cuBLAS")):
        axes.set_xscale("log", base=2)
        axes.set(xlabel="M = N = K", ylabel=unit)
        axes.set_title(problem_name(keys[0].dtype, ("M", "N", "K"), keys[0].layout))
        axes.grid()
        plain_numbers(axes.xaxis)
    return figure


def family_rows(run: Run) -> list[Key]:
    """None unless some family was timed whole."""
    if all(twin.why_no_mean for twins in standings(run).values() for twin in twins.values()):
        return []
    members = {member for ids in run.families.values() for member in ids}
    return [key for key in run.timings if key.id in members]


def draw_families(run: Run, keys: Sequence[Key]) -> Figure:
    families, styles = standings(run), {twin: twin_style(run, keys, twin) for twin in TWINS}
    figure, (axes,) = panels(1, height=1.8 + 0.45 * len(families))
    axes.axvline(1, label="cuBLAS", **REFERENCE_LINE)
    for row, twins in enumerate(families.values()):
        for (twin, standing), y in zip(twins.items(), (row - 0.2, row + 0.2), strict=True):
            if not standing.why_no_mean:
                heights = [y] * len(standing.ratios)
                axes.scatter(standing.ratios, heights, s=18, alpha=0.6, **styles[twin])
                axes.scatter(standing.mean, y, s=110, c="black", marker="|", label="geometric mean")
            remark = standing.why_no_mean or f"{standing.mean:.2f}, loses {standing.losses}"
            axes.text(1.01, y, remark, size=8, va="center", transform=axes.get_yaxis_transform())
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_locator(LogLocator(base=2, subs=(1, 1.5)))
    axes.set_xlabel("cuBLAS's time over ours, for each problem: above 1 is faster")
    plain_numbers(axes.xaxis)
    name_rows(axes, list(families))
    return figure


def map_rows(run: Run) -> list[Key]:
    """Of 16-bit products, if there are enough to show a pattern."""
    keys = [key for key in matmul_rows(run) if key.dtype in ("bf16", "fp16")]
    return keys if len({key.shape[:2] for key in keys}) >= _LEAST_ON_A_MAP else []


def draw_map(run: Run, keys: Sequence[Key]) -> Figure:
    figure, all_axes = panels(len(TWINS), height=5, share_rows=True)
    for axes, twin in zip(all_axes, TWINS, strict=True):
        left = {key: run.timings[key].ratio for key in keys if key.backend == twin}
        for label, (least, color, marker, size) in _OUTCOMES.items():
            own = [key.shape for key in list(left) if left[key] >= least and left.pop(key)]
            ms, ns = ([shape[side] for shape in own] for side in range(2))
            axes.scatter(
                ns, ms, size, color, marker=marker, label=label, edgecolors="white", lw=0.3
            )
        axes.set(xscale="log", yscale="log", xlabel="N", title=twin_style(run, keys, twin)["label"])
        axes.grid()
        plain_numbers(axes.xaxis)
        plain_numbers(axes.yaxis)
    all_axes[0].set_ylabel("M")
    return figure


def roofline_rows(run: Run) -> list[Key]:
    has_peak = peak_flops(run.gpu, "bf16") is not None
    return [key for key in matmul_rows(run) if key.dtype in ("bf16", "fp16") and has_peak]


def draw_roofline(run: Run, keys: Sequence[Key], copy_bytes_per_second: float) -> Figure:
    figure, (axes,) = panels(1, height=5.2)
    for twin in TWINS:
        if own := [key for key in keys if key.backend == twin]:
            tflops = [key.flops / run.timings[key].seconds / 1e12 for key in own]
            intensities = [key.flops / key.bytes for key in own]
            axes.scatter(intensities, tflops, s=16, alpha=0.6, **twin_style(run, keys, twin))
    peak, bandwidth = (peak_flops(run.gpu, "bf16") or 0) / 1e12, copy_bytes_per_second / 1e12
    ridge = peak / bandwidth
    corners = [ridge / 4, ridge * 4, *(key.flops / key.bytes for key in keys)]
    least, most = min(corners), max(corners)
    axes.plot(
        [least, ridge, most],
        [least * bandwidth, peak, peak],
        color="black",
        linewidth=1,
        label=f"a plain copy's {bandwidth:.2f} TB/s, and {peak:.0f} TFLOP/s at the highest clock",
    )
    axes.set(xscale="log", yscale="log", ylabel="TFLOP/s")
    axes.set_xlabel("FLOPs per byte, if each matrix moves once")
    axes.grid()
    plain_numbers(axes.xaxis)
    plain_numbers(axes.yaxis)
    return figure

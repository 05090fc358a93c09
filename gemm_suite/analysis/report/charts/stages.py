"""Charts with a pair of bars for each stage."""

import itertools
import re
import statistics
from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemm_suite.registry.steps import CUBE, LARGE_CUBE, STEPS, UNTUNED

from ...lessons import GLUON, dialect, in_reading_order
from ...naming import TWINS, USER, by_problem, title, without_variants
from ...runs import Key, Run
from .drawing import PALETTE, REFERENCE_LINE, panels, twin_bars

_ORDERS = {"multistage": "row by row", "swizzled_order": "grouped", "hilbert_order": "Hilbert"}


def ladder_rows(run: Run) -> list[Key]:
    """The fullest problem in fp32, and the fullest in 16 bits. A stage that is for another shape
    than the large cubes is left out of those: the chart of steps has it.
    """
    products = [key for key in _twins(run) if key.op == "matmul"]
    stages = without_variants({key.stage for key in products})
    rungs = [key for key in products if key.stage in stages and not _is_out_of_place(key)]
    return [
        *_fullest(key for key in rungs if key.dtype == "fp32"),
        *_fullest(key for key in rungs if key.dtype != "fp32"),
    ]


def transpose_rows(run: Run) -> list[Key]:
    keys = [key for key in _twins(run) if key.op == "transpose"]
    dtypes = dict.fromkeys(key.dtype for key in keys)
    return [row for dtype in dtypes for row in _fullest(k for k in keys if k.dtype == dtype)]


def draw_stages(run: Run, keys: Sequence[Key]) -> Figure:
    problems = list(by_problem(keys))
    most_rows = max(len({key.stage for key in problem}) for problem in problems)
    figure, all_axes = panels(len(problems), height=1.8 + 0.36 * most_rows)
    for axes, problem in zip(all_axes, problems, strict=True):
        _bars(axes, run, [(key.stage, key) for key in problem])
        _mark_users_kernels(axes, run, problem[0])
        axes.set_title(title(problem[0]))
    return figure


def order_and_depth_rows(run: Run) -> list[Key]:
    """Of the largest problem that has them, since order matters only once the L2 overflows."""
    keys = [key for key in _twins(run) if key.stage in _ORDERS or _has_depth(key)]
    return _fullest(sorted(keys, key=lambda key: -key.flops))


def draw_order_and_depth(run: Run, keys: Sequence[Key]) -> Figure:
    def depth(key: Key) -> str:
        stated = re.search(r"\bstages=(\d+)", run.timings[key].config)
        return f"depth {stated[1] if stated else 1}"

    depths = [(depth(key), key) for key in keys if _has_depth(key)]
    topics = {
        "Tile order": [(_ORDERS[key.stage], key) for key in keys if key.stage in _ORDERS],
        "Pipeline depth": sorted(depths, key=lambda row: row[0]),
    }
    topics = {topic: rows for topic, rows in topics.items() if rows}
    figure, all_axes = panels(len(topics), height=3.4)
    for axes, (topic, rows) in zip(all_axes, topics.items(), strict=True):
        _bars(axes, run, rows)
        axes.set_title(f"{topic}: {title(keys[0])}")
    return figure


def _is_out_of_place(key: Key) -> bool:
    cubes, step = (CUBE, LARGE_CUBE), STEPS.get(key.stage)
    return key.shape in cubes and step is not None and step.shape not in cubes


def _has_depth(key: Key) -> bool:
    return key.stage.partition("_depth")[0] == "multistage"


def _twins(run: Run) -> list[Key]:
    return [
        x for x in in_reading_order(run.timings) if x.backend in TWINS and UNTUNED not in x.stage
    ]


def _fullest(keys: Iterable[Key]) -> list[Key]:
    """The rows of the first problem with the most stages, if there are any to compare."""
    comparable = [rows for rows in by_problem(keys) if len({key.stage for key in rows}) > 1]
    return max(comparable, key=len, default=[])


def _mark_users_kernels(axes: Axes, run: Run, like: Key) -> None:
    own = [key for key in run.timings if (key.backend, key.problem) == (USER, like.problem)]
    for key, color in zip(own, itertools.cycle(PALETTE[len(TWINS) :])):
        speed = key.work / run.timings[key].seconds
        axes.axvline(speed, color=color, label=f"yours: {key.stage}")


def _bars(axes: Axes, run: Run, named_keys: Sequence[tuple[str, Key]]) -> None:
    first = named_keys[0][1]
    work = first.work
    unit, reference = (
        ("TFLOP/s", "cuBLAS") if first.flops else ("GB/s, read and written", "a plain copy")
    )
    rows: dict[str, dict[str, float]] = {}
    for name, key in named_keys:
        kind = GLUON if dialect(run, key) == GLUON else key.backend
        rows.setdefault(name, {})[kind] = work / run.timings[key].seconds
    seconds = statistics.median(run.timings[key].reference_seconds for _, key in named_keys)
    axes.axvline(work / seconds, label=reference, **REFERENCE_LINE)
    twin_bars(axes, rows, unit)

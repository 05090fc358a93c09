"""Which charts there are, and which run each is drawn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from gemm_suite.triton_kernels.core.select.prices import slug

from ...runs import Key, Run
from ..inputs import SavedRun
from . import gpus, shapes, stages, steps
from .drawing import as_png, house_style


@dataclass(frozen=True)
class Kind:
    stem: str
    name: str
    remedy: str
    """How to get the rows that it needs, in Markdown."""


@dataclass(frozen=True)
class Chart:
    kind: Kind
    file: str
    title: str
    png: bytes


_DEFAULT, _SURVEY = "run `pytest --benchmark-only`", "run `pytest --benchmark-only --survey`"
_LADDER = Kind("ladder", "The ladder", _DEFAULT)
_STEPS = Kind("steps", "What each step gains", _DEFAULT)
_FAMILIES = Kind("families", "Ratio to cuBLAS by family", _SURVEY)
_MAP = Kind("map", "Wins and losses against cuBLAS, at any K", _SURVEY)
_SIZES = Kind("sizes", "Speed against size", "run `pytest --benchmark-only --shape squares`")
_ORDER_AND_DEPTH = Kind("order-and-depth", "Tile order and pipeline depth", _DEFAULT)
_TRANSPOSES = Kind("transposes", "Transposes", _DEFAULT)
_ROOFLINE = Kind("roofline", "Roofline of 16-bit matmul", f"{_DEFAULT} on a GPU of known peak")
_GPUS = Kind("gpus", "GPU against GPU", "time `matmul` on the same shapes on two GPU models")

_Rows = Callable[[Run], list[Key]]
_FROM_ONE_RUN: dict[Kind, tuple[_Rows, Callable[[Run, Sequence[Key]], Figure]]] = {
    _LADDER: (stages.ladder_rows, stages.draw_stages),
    _STEPS: (steps.step_rows, steps.draw_steps),
    _FAMILIES: (shapes.family_rows, shapes.draw_families),
    _MAP: (shapes.map_rows, shapes.draw_map),
    _SIZES: (shapes.size_rows, shapes.draw_sizes),
    _ORDER_AND_DEPTH: (stages.order_and_depth_rows, stages.draw_order_and_depth),
    _TRANSPOSES: (stages.transpose_rows, stages.draw_stages),
}


def draw_charts(runs: Sequence[SavedRun]) -> list[Chart]:
    by_gpu: dict[str, list[SavedRun]] = {}
    for saved in runs:
        by_gpu.setdefault(slug(saved.run.gpu.name), []).append(saved)
    with house_style():
        charts = [chart for gpu, own in by_gpu.items() for chart in _of_one_gpu(gpu, own)]
        chosen = [best for own in by_gpu.values() if (best := _best(own, shapes.matmul_rows))]
        compared = [saved.run for saved in chosen]
        if len(compared) > 1 and (keys := gpus.shared_rows(compared)):
            title = f"{_GPUS.name}: {', '.join(map(str, chosen))}"
            png = as_png(gpus.draw_gpus(compared, keys), title)
            charts.append(Chart(_GPUS, f"{_GPUS.stem}.png", title, png))
    return charts


def missing_charts(charts: Sequence[Chart]) -> dict[str, str]:
    """The remedy, by the name of each kind that no GPU has."""
    drawn = {chart.kind for chart in charts}
    kinds = (*_FROM_ONE_RUN, _ROOFLINE, _GPUS)
    return {kind.name: kind.remedy for kind in kinds if kind not in drawn}


def _of_one_gpu(gpu: str, runs: Sequence[SavedRun]) -> Iterator[Chart]:
    def chart(kind: Kind, saved: SavedRun, figure: Figure, remark: str = "") -> Chart:
        title = f"{kind.name}: {saved.run.gpu.name}, {saved}{remark}"
        return Chart(kind, f"{kind.stem}-{gpu}.png", title, as_png(figure, title))

    for kind, (rows, draw) in _FROM_ONE_RUN.items():
        if saved := _best(runs, rows):
            yield chart(kind, saved, draw(saved.run, rows(saved.run)))
    if (saved := _best(runs, shapes.roofline_rows)) and (copier := _best(runs, _copy_rows)):
        fastest = max(key.bytes / copier.run.timings[key].seconds for key in _copy_rows(copier.run))
        figure = shapes.draw_roofline(saved.run, shapes.roofline_rows(saved.run), fastest)
        remark = "" if copier is saved else f", with the copy of run {copier.number}"
        yield chart(_ROOFLINE, saved, figure, remark)


def _copy_rows(run: Run) -> list[Key]:
    """A copy of under 64 MiB is too short to show the bandwidth."""
    return [key for key in run.timings if key.stage == "copy" and key.bytes >= 2**27]


def _best(runs: Sequence[SavedRun], rows: _Rows) -> SavedRun | None:
    """Current kernel sources count first, then the number of rows, then the date."""
    return max(
        (saved for saved in runs if rows(saved.run)),
        key=lambda saved: (saved.is_current, len(rows(saved.run)), saved.run.finished),
        default=None,
    )

"""The drawings' files. Each holds a digest of its facts and code, to tell if it is stale."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from gemm_suite.analysis.report.charts.drawing import house_style

from . import facts, space, speed
from .blocks import PAGES

_DRAWINGS: dict[str, tuple[Callable[[], Any], Callable[[Any], Figure]]] = {
    "tiling.png": (facts.tiling, space.tiling),
    "coalescing.png": (facts.warps_elements, space.coalescing),
    "thread-tiles.png": (facts.thread_tiles, space.thread_tiles),
    "banks.png": (facts.banks, space.banks),
    "tile-orders.png": (facts.tile_orders, space.tile_orders),
    "pipeline.png": (facts.pipelines, speed.timelines),
    "persistent.png": (facts.tiles_in_turn, speed.timelines),
    "waves.png": (facts.waves, speed.waves),
    "roofline.png": (facts.roofline, speed.roofline),
}


def stale() -> list[str]:
    def is_current(name: str) -> bool:
        return (path := PAGES / name).exists() and _digest(name).encode() in path.read_bytes()

    return [name for name in _DRAWINGS if not is_current(name)]


def draw(name: str) -> None:
    find_facts, drawing = _DRAWINGS[name]
    with house_style():
        metadata = {"Software": None, "Comment": _digest(name)}
        drawing(find_facts()).savefig(PAGES / name, dpi=100, metadata=metadata)


def _digest(name: str) -> str:
    find_facts, drawing = _DRAWINGS[name]
    return hashlib.sha256(f"{find_facts()}{inspect.getsource(drawing)}".encode()).hexdigest()

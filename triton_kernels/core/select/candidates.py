"""The configs that are worth considering for a problem, for each kernel that the model tunes."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..plan import Config
from ..plan.config import AFTER_MAIN_LOOP, AT_EXIT, AT_START
from ..plan.epilogues import CHUNK, b_in_registers, buffers_of, received_bytes
from ..problem import LINE, Device, Problem, ceil_div
from .heuristics import MULTIPLES_OF_16, POWERS_OF_TWO
from .tilings import STEADY_RUN, Shapes, Tiling, tilings_of
from .work import ring_bytes

_MULTIPLES_OF_8 = range(8, 321, 8)
_WHOLE_CHUNKS = 8, 16, *range(CHUNK, 321, CHUNK)

_ALONE = ((1, 1),)
_PAIRS = (*_ALONE, (1, 2), (2, 1))
_QUADS = (*_PAIRS, (2, 2), (1, 4), (4, 1))
_OCTETS = (*_QUADS, (2, 4), (4, 2))

_EITHER_WAY = True, False

_TILES = Shapes(_MULTIPLES_OF_8, {64: 256, 128: 320, 192: 208, 256: 160}, _OCTETS, _EITHER_WAY)
_GATED = Shapes(MULTIPLES_OF_16, {128: 128, 256: 128}, _PAIRS, products=2)
_IN_A_CLUSTER = Shapes(_MULTIPLES_OF_8, {64: 256, 128: 256}, _QUADS, _EITHER_WAY, (2, 3, 4, 6, 8))
_THROUGH_A_WORKSPACE = Shapes(
    lengths=range(64, 257, 8),
    longest={64: 256, 128: 256, 192: 192},
    clusters=_QUADS,
    swaps=(False,),
    splits=(2, 3, 4, 5, 6, 7, 8, 11, 16, 22, 33),
    has_workspace=True,
)

_config = functools.cache(Config)

_LONG_RUN = 24 << 20
"""Bytes of slabs over all blocks, from which on it can matter where the blocks land."""
_LONE_TRIGGERS = {
    AT_START: (0, 4 * _LONG_RUN),
    AFTER_MAIN_LOOP: (0, STEADY_RUN),
    AT_EXIT: (_LONG_RUN, math.inf),
}
"""For lone blocks in a longer run: the bytes of slabs between which each is worth pricing."""
_BESIDE_ANY_GLUON_RING = 1024
"""Bytes for the barriers."""
_ENOUGH_IN_FLIGHT = 5.5e6
"""Bytes that keep DRAM busy."""


def fitted_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return _persistent(problem, device, _TILES)


def gated_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return _persistent(problem, device, _GATED)


def cluster_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, _IN_A_CLUSTER):
        past_a_low_slab = 0 if tiling.swapped else -tiling.bm % 64 * LINE
        configs = _pipelines(problem, device, tiling, past_a_low_slab)
        yield from _triggered(problem, device, tiling, configs)


def split_k(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, _THROUGH_A_WORKSPACE):
        yield from _pipelines(problem, device, tiling)


def gluon_tiles(problem: Problem, device: Device, in_ptx: bool) -> Iterator[Config]:
    return _persistent(problem, device, _in_gluon(_TILES, problem, in_ptx))


def gluon_gated_tiles(problem: Problem, device: Device, in_ptx: bool) -> Iterator[Config]:
    return _persistent(problem, device, _in_gluon(_GATED, problem, in_ptx))


def gluon_cluster_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    shapes = _in_gluon(_IN_A_CLUSTER, problem, in_ptx=True)
    for tiling in tilings_of(problem, device, shapes):
        configs = _pipelines(problem, device, tiling, _beside_gluons_ring(_warps(tiling)), True)
        roomy = (x for x in configs if received_bytes(x) <= x.pipeline_bytes(problem.itemsize))
        yield from _triggered(problem, device, tiling, roomy, whole_strips=True)


def gluon_workspace_split_k(problem: Problem, device: Device, in_ptx: bool) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, _in_gluon(_THROUGH_A_WORKSPACE, problem, in_ptx)):
        yield from _pipelines(problem, device, tiling, _BESIDE_ANY_GLUON_RING, True)


def _in_gluon(shapes: Shapes, problem: Problem, in_ptx: bool) -> Shapes:
    """What it reads into registers must come in powers of two. Without PTX, everything must."""
    allowed: Sequence[int] = shapes.lengths
    if not in_ptx or b_in_registers(problem):
        allowed = POWERS_OF_TWO
    elif problem.epilogue.residual and shapes.splits == (1,):
        allowed = _WHOLE_CHUNKS
    lengths = [x for x in shapes.lengths if x in allowed]
    clusters = shapes.clusters if in_ptx else _ALONE
    return shapes._replace(lengths=lengths, clusters=clusters, in_gluon=True, in_ptx=in_ptx)


def swapped_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    heights = [
        bm for bm in POWERS_OF_TWO if bm >= (64 if problem.a.transposed else min(problem.m, 64))
    ]
    for tiling in _in_plain_triton(problem, device, heights, (64, 128), swapped=True):
        yield from _pipelines(problem, device, tiling, most_stages=8)


def plain_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in _in_plain_triton(problem, device, (64, 128), (64, 128, 256), swapped=False):
        yield from _pipelines(problem, device, tiling, most_stages=12)


def _in_plain_triton(
    problem: Problem, device: Device, heights: Sequence[int], widths: Sequence[int], swapped: bool
) -> Iterator[Tiling]:
    """A second kernel adds the splits, so they can be many. Swapped tiles may also do without."""
    m, n = problem.m, problem.n
    heights = [bm for bm in heights if bm < 2 * m] or heights[:1]
    widths = [bn for bn in widths if bn < 2 * n] or widths[:1]
    for bm, bn in itertools.product(heights, widths):
        rows = ceil_div(m, bm)
        tiles = problem.c.batch * rows * ceil_div(n, bn)
        most = min(device.sm_count // tiles, 32)
        if most >= 2 - swapped or (bm >= min(m, 128) and bn >= min(n, 128)):
            for splits in {max(x, 2 - swapped) for x in (most // 2, most)}:
                waves = ceil_div(tiles * splits, device.sm_count)
                yield Tiling(bm, bn, 1, 1, splits, swapped, rows, tiles, waves)


def _persistent(problem: Problem, device: Device, shapes: Shapes) -> Iterator[Config]:
    """If it is gated, a warpgroup multiplies 64 columns of each weight."""
    products = shapes.products
    for tiling in tilings_of(problem, device, shapes):
        warps, defers = _warps(tiling) if products == 1 else tiling.bn // 32, tiling.waves > 1
        reserved = _beside_gluons_ring(warps)
        if not shapes.in_gluon:
            tile = _config(tiling.bm, tiling.bn // products, warps=warps, defers_stores=defers)
            reserved = warps * 1024 * buffers_of(tile)
        configs = _pipelines(problem, device, tiling, reserved, shapes.in_gluon, warps, defers)
        yield from _triggered(problem, device, tiling, configs, shapes.in_gluon)


def _warps(tiling: Tiling) -> int:
    """Each of two warpgroups takes two of four strips."""
    strips = ceil_div(tiling.bn if tiling.swapped else tiling.bm, 64)
    return 8 if strips == 4 else 4 * strips


def _beside_gluons_ring(warps: int) -> int:
    """Bytes for its epilogue too."""
    return warps * 2048 + _BESIDE_ANY_GLUON_RING


def _triggered(
    problem: Problem,
    device: Device,
    tiling: Tiling,
    configs: Iterable[Config],
    whole_strips: bool = False,
) -> Iterator[Config]:
    """If the next kernel starts early, its blocks land wherever an SM comes free. Lone blocks that
    need the same slabs then come to ask for them from different GPCs, and at different times.
    """
    slab_bytes = tiling.tiles * (tiling.bm + tiling.bn) * problem.k * problem.itemsize
    is_lone = tiling.cluster * tiling.splits == 1
    triggers = [AT_START]
    if is_lone and tiling.rows > 1 and slab_bytes > _LONG_RUN // 2:
        triggers = [x for x, (low, high) in _LONE_TRIGGERS.items() if low < slab_bytes <= high]
    elif (
        slab_bytes > _LONG_RUN
        and 10 * tiling.tiles * tiling.splits < 9 * device.sm_count * tiling.waves
    ):
        triggers.append(AT_EXIT)  # or the idle SMs would be those of a few GPCs
    for config in configs:
        shares_its_sm = (
            ring_bytes(config, problem.itemsize, whole_strips) <= device.shared_bytes // 2
        )
        for trigger in (AT_START,) if shares_its_sm else triggers:
            yield _with_trigger(config, trigger)


@functools.cache
def _with_trigger(config: Config, trigger: int) -> Config:
    return replace(config, trigger=trigger)


def _pipelines(
    problem: Problem,
    device: Device,
    tiling: Tiling,
    reserved_bytes: int = 0,
    whole_strips: bool = False,
    warps: int = 0,
    defers: bool = False,
    most_stages: int = 16,
) -> Iterator[Config]:
    """In an SM's shared memory, or in the half that leaves room for a second block. Small slabs
    may be twice as deep.
    """
    bm, bn, down, right, splits, swapped, rows, tiles, _ = tiling
    height = 64 * ceil_div(bm, 64) if whole_strips and not swapped else bm
    side = height + (bn if problem.b.transposed else 64 * ceil_div(bn, 64))
    may_halve = tiles * splits <= device.sm_count and side <= 144
    rooms = (device.shared_bytes, device.shared_bytes // 2)[: 1 + may_halve]
    for bk_bytes in (LINE, 2 * LINE)[: 1 + (side <= 160 + 128 * (height <= 32))]:
        bk = bk_bytes // problem.itemsize
        depths = {min((x - reserved_bytes - 1024) // (side * bk_bytes), most_stages) for x in rooms}
        if rows == 1 and not problem.b.transposed:
            # With more under way, the blocks drift apart, and so do their reads of B's rows.
            step_bytes = min(tiles * splits, device.sm_count) * bn * bk_bytes
            depths.add(min(max(round(_ENOUGH_IN_FLIGHT / step_bytes), 3), *depths))
        sizes = bm, bn, bk, warps or _warps(tiling)
        order = _group_m(tiling), down, right, min(splits, ceil_div(problem.k, bk))
        for stages in sorted(depth for depth in depths if depth >= 3):
            yield _config(*sizes, stages, *order, swapped, defers, True)


def _group_m(tiling: Tiling) -> int:
    """With 4 rows in a band, the SMs of a GPC share a square of tiles, and ask the L2 for less.
    With some 2048 rows of C, fewer bands read B from DRAM, and a low grid is not cut in two.
    """
    if tiling.waves > 3:
        return 8 if tiling.bm >= 256 else 16
    return 4 if tiling.rows > 6 and tiling.cluster == 1 else 8

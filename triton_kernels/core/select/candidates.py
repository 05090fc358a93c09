"""The configs that are worth considering for a problem, for each kernel that the model tunes."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..plan import Config
from ..plan.config import AFTER_MAIN_LOOP, AT_EXIT, AT_START
from ..plan.epilogues import buffers_of, received_bytes
from ..problem import LINE, Device, Problem, ceil_div
from .heuristics import MULTIPLES_OF_16, POWERS_OF_TWO
from .tilings import STEADY_RUN, Shapes, Tiling, tilings_of

_MULTIPLES_OF_8 = range(16, 321, 8)
_SUMS_OF_POWERS = (
    *(16, 32, 40, 48, 64, 72, 80, 96, 112, 128, 136, 144),
    *(160, 176, 192, 208, 224, 256, 272, 288, 320),
)

_ALONE = ((1, 1),)
_PAIRS = (*_ALONE, (1, 2), (2, 1))
_QUADS = (*_PAIRS, (2, 2), (1, 4), (4, 1))
_OCTETS = (*_QUADS, (2, 4), (4, 2))

_EITHER_WAY = True, False
_NARROW = {64: 256, 128: 256}
_SPLITS = 2, 3, 4, 6, 8

_TILES = Shapes(_MULTIPLES_OF_8, {64: 256, 128: 320, 192: 208, 256: 160}, _OCTETS, _EITHER_WAY)
_PARTS = _TILES._replace(
    lengths=_SUMS_OF_POWERS, longest={**_TILES.longest, 192: 192}, in_parts=True
)
_GATED = Shapes(MULTIPLES_OF_16, {128: 128, 256: 128}, _PAIRS)
_SPLIT_TILES = Shapes(_MULTIPLES_OF_8, _NARROW, _QUADS, splits=_SPLITS)
_SPLIT_PARTS = _SPLIT_TILES._replace(
    lengths=[x for x in _SUMS_OF_POWERS if x % 16 == 0], swaps=_EITHER_WAY, in_parts=True
)

_config = functools.cache(Config)

_LONG_RUN = 24 << 20
"""Bytes of slabs over all blocks, from which on it can matter where the blocks land."""
_ENOUGH_IN_FLIGHT = 5.5e6
"""Bytes that keep DRAM busy."""


def fitted_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return _persistent(problem, device, _TILES)


def tiles_in_parts(problem: Problem, device: Device, in_clusters: bool = True) -> Iterator[Config]:
    """For Triton."""
    return _persistent(problem, device, _PARTS if in_clusters else _PARTS._replace(clusters=_ALONE))


def gated_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return _persistent(problem, device, _GATED, products=2)


def gated_parts(problem: Problem, device: Device, in_clusters: bool = True) -> Iterator[Config]:
    clusters = _PAIRS if in_clusters else _ALONE
    shapes = _GATED._replace(lengths=POWERS_OF_TWO, clusters=clusters, in_parts=True)
    return _persistent(problem, device, shapes, products=2)


def cluster_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, _SPLIT_TILES):
        yield from _triggered(problem, device, tiling, _pipelines(problem, device, tiling))


def split_tiles_in_parts(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, _SPLIT_PARTS):
        configs = _pipelines(problem, device, tiling, _beside_tritons_ring(_warps(tiling)), True)
        roomy = (x for x in configs if received_bytes(x) <= x.pipeline_bytes(problem.itemsize))
        yield from _triggered(problem, device, tiling, roomy)


def swapped_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    heights = [
        bm for bm in POWERS_OF_TWO if bm >= (64 if problem.a.transposed else min(problem.m, 64))
    ]
    for tiling in _through_a_workspace(problem, device, heights, (64, 128), _ALONE, swapped=True):
        yield from _pipelines(problem, device, tiling, most_stages=8)


def plain_split_k(
    problem: Problem, device: Device, clusters: Sequence[tuple[int, int]] = _ALONE
) -> Iterator[Config]:
    for tiling in _through_a_workspace(
        problem, device, (64, 128), (64, 128, 256), clusters, swapped=False
    ):
        yield from _pipelines(problem, device, tiling, most_stages=12)


def multicast_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    return plain_split_k(problem, device, _QUADS)


def _through_a_workspace(
    problem: Problem,
    device: Device,
    heights: Sequence[int],
    widths: Sequence[int],
    clusters: Sequence[tuple[int, int]],
    swapped: bool,
) -> Iterator[Tiling]:
    """A second kernel adds the splits, so they can be many. Swapped tiles may also do without."""
    m, n = problem.m, problem.n
    heights = [bm for bm in heights if bm < 2 * m] or heights[:1]
    widths = [bn for bn in widths if bn < 2 * n] or widths[:1]
    for bm, bn, (down, right) in itertools.product(heights, widths, clusters):
        rows, cols = ceil_div(m, bm), ceil_div(n, bn)
        tiles = problem.c.batch * rows * cols
        most = min(device.sms_for_clusters_of(down * right) // tiles, 32)
        is_last_resort = down * right == 1 and bm >= min(m, 128) and bn >= min(n, 128)
        if rows % down == cols % right == 0 and (most >= 2 - swapped or is_last_resort):
            for splits in {max(x, 2 - swapped) for x in (most // 2, most)}:
                waves = ceil_div(tiles * splits, device.sm_count)
                yield Tiling(0, bm, bn, down, right, splits, swapped, rows, tiles, waves)


def _persistent(
    problem: Problem, device: Device, shapes: Shapes, products: int = 1
) -> Iterator[Config]:
    """If it is gated, a warpgroup multiplies 64 columns of each weight."""
    for tiling in tilings_of(problem, device, shapes):
        warps, defers = _warps(tiling) if products == 1 else tiling.bn // 32, tiling.waves > 1
        reserved = _beside_tritons_ring(warps)
        if not shapes.in_parts:
            tile = _config(tiling.bm, tiling.bn // products, warps=warps, defers_stores=defers)
            reserved = warps * 1024 * buffers_of(tile)
        configs = _pipelines(problem, device, tiling, reserved, shapes.in_parts, warps, defers)
        yield from _triggered(problem, device, tiling, configs)


def _warps(tiling: Tiling) -> int:
    """Each of two warpgroups takes two of four strips."""
    strips = ceil_div(tiling.bn if tiling.swapped else tiling.bm, 64)
    return 8 if strips == 4 else 4 * strips


def _beside_tritons_ring(warps: int) -> int:
    """Bytes for its epilogue, and for the barriers."""
    return warps * 2048 + 1024


def _triggered(
    problem: Problem, device: Device, tiling: Tiling, configs: Iterable[Config]
) -> Iterator[Config]:
    """If the next kernel starts early, its blocks land wherever an SM comes free. Lone blocks that
    need the same slabs then come to ask for them from different GPCs, and at different times.
    """
    slab_bytes = tiling.tiles * (tiling.bm + tiling.bn) * problem.k * problem.itemsize
    is_lone = tiling.cluster * tiling.splits == 1
    triggers = [AT_START]
    if is_lone and tiling.rows > 1 and slab_bytes > STEADY_RUN:
        triggers = [AT_EXIT]
    elif is_lone and tiling.rows > 1 and slab_bytes > _LONG_RUN // 2:
        triggers = [AFTER_MAIN_LOOP, AT_EXIT][: 1 + (slab_bytes > _LONG_RUN)]
    elif (
        slab_bytes > _LONG_RUN
        and 10 * tiling.tiles * tiling.splits < 9 * device.sm_count * tiling.waves
    ):
        triggers.append(AT_EXIT)  # or the idle SMs would be those of a few GPCs
    for config in configs:
        shares_its_sm = config.pipeline_bytes(problem.itemsize) <= device.shared_bytes // 2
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
    in_parts: bool = False,
    warps: int = 0,
    defers: bool = False,
    most_stages: int = 16,
) -> Iterator[Config]:
    """In an SM's shared memory, or in the half that leaves room for a second block. Small slabs
    may be twice as deep.
    """
    _, bm, bn, down, right, splits, swapped, rows, tiles, _ = tiling
    is_low = in_parts and not swapped and bm < 64
    side = (64 if is_low else bm) + (bn if problem.b.transposed else 64 * ceil_div(bn, 64))
    may_halve = tiles * splits <= device.sm_count and side <= 144
    rooms = (device.shared_bytes, device.shared_bytes // 2)[: 1 + may_halve]
    for bk_bytes in (LINE, 2 * LINE)[: 1 + (side <= 160 + 128 * (bm <= 32) and not is_low)]:
        bk = bk_bytes // problem.itemsize
        depths = {min((x - reserved_bytes - 1024) // (side * bk_bytes), most_stages) for x in rooms}
        if rows == 1 and not problem.b.transposed:
            # With more under way, the blocks drift apart, and so do their reads of B's rows.
            step_bytes = min(tiles * splits, device.sm_count) * bn * bk_bytes
            depths.add(min(max(round(_ENOUGH_IN_FLIGHT / step_bytes), 3), *depths))
        sizes = bm, bn, bk, warps or _warps(tiling)
        order = _group_m(device, tiling), down, right, min(splits, ceil_div(problem.k, bk))
        for stages in sorted(depth for depth in depths if depth >= 3):
            yield _config(*sizes, stages, *order, swapped, defers, True)


def _group_m(device: Device, tiling: Tiling) -> int:
    """With 4 rows in a band, the SMs of a GPC share a square of tiles, and ask the L2 for less.
    With some 2048 rows of C, fewer bands read B from DRAM, and a low grid is not cut in two.
    """
    if tiling.waves > 3:
        return 8 if tiling.bm >= 192 else 16
    return 4 if tiling.rows > 6 and tiling.cluster == 1 else 8

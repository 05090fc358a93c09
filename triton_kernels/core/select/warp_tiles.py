"""The configs worth considering for the kernels in which every warp both loads and multiplies."""

import functools
from collections.abc import Iterable, Iterator

from ..plan import Config
from ..problem import Device, Problem, ceil_div

Tile = tuple[int, int, int]
"""BM, BN and the warps."""

_DOT_TILES = (
    *((bm, bn, 2 if bn == 32 else 4) for bm in (8, 16, 32) for bn in (32, 64, 128)),
    *((bm, bn, 4) for bm in (64, 128) for bn in (32, 64, 128)),
    (256, 128, 8),
    (128, 256, 8),
)
_MMA_TILES = (*_DOT_TILES, (48, 64, 4), (48, 128, 4), (96, 128, 4), (192, 128, 8), (96, 256, 8))
_SLICED_TILES = (8, 32, 4), (16, 32, 4), (32, 32, 4), (32, 64, 8), (64, 32, 4), (64, 64, 8)
_SLICES = 4
_FMA_TILES = (
    *((bm, bn, bn // 32) for bm in (4, 8, 16) for bn in (64, 128)),
    *((32, 32, 2), (32, 64, 2), (32, 128, 4), (64, 32, 4), (64, 64, 4), (64, 128, 4)),
)
LARGE_FP32 = {
    "cuda": (Config(128, 256, 16, 8, 3, hilbert=True), Config(128, 128, 16, 8, 3, hilbert=True)),
    "triton": (Config(128, 256, 16, 8, 2), Config(128, 128, 16, 8, 2), Config(64, 64, 16, 4, 2)),
}
"""For each back end's fastest fp32 lesson."""
_SMALL_SLAB = 12 << 10
_MOST_SPLITS = 64
_LEAST_STEPS_IN_A_SPLIT = 2
_MOST_PARTIALS = 1 << 23

_config = functools.cache(Config)


def mma_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    """A slab's rows in shared memory are a power of two, and at least 64 bytes, long."""
    whole, sliced = (
        [x for x in tiles if not problem.a.transposed or x[0] in (32, 64, 128, 256)]
        for tiles in (_MMA_TILES, _SLICED_TILES)
    )
    yield from _on_tensor_cores(problem, device, whole, swapped_below=16)
    for tile in _fitting(problem, device, sliced) if device.capability >= 80 else ():
        bm, bn, _ = tile
        if ceil_div(problem.m, bm) * ceil_div(problem.n, bn) <= 4 * device.sm_count:
            bk = 256 if bm + bn <= 48 else 128
            yield from _pipelines(problem, device, tile, bk, bm < 16, _SLICES)


def dot_on_tensor_cores(problem: Problem, device: Device) -> Iterator[Config]:
    """Blackwell's tcgen05 takes 64 rows or more, where mma.sync takes 16."""
    return _on_tensor_cores(problem, device, _DOT_TILES, 64 if device.capability == 100 else 16)


def gluon_mma_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    """None where `tl.dot` gets tcgen05, which is several times as fast as mma.sync."""
    if not 100 <= device.capability < 120:
        tiles = (x for x in _DOT_TILES if x[0] >= 32)
        yield from _on_tensor_cores(problem, device, tiles, swapped_below=0)


def fma_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    tiles = (x for x in _FMA_TILES if not problem.a.transposed or x[0] >= 16)
    for tile in _fitting(problem, device, tiles):
        yield from _pipelines(problem, device, tile, 32)


def dot_on_cuda_cores(problem: Problem, device: Device) -> Iterator[Config]:
    """Triton has no tensor cores before sm_80. It keeps a whole step's operands in registers."""
    if problem.itemsize == 4 or device.capability < 80:
        tiles = _FMA_TILES if problem.itemsize == 4 else _FMA_TILES[:-1]  # converting takes more
        for bm, bn, warps in _fitting(problem, device, tiles):
            yield from _pipelines(problem, device, (bm, bn, warps), 32 if bm <= 16 else 16)


@functools.cache
def warp_tile(bm: int, bn: int, warps: int, is_square: bool) -> tuple[int, int]:
    """A warp's part of the tile. The squarer, the less it reads from shared memory. Otherwise it is
    at most 16 rows high, all of which each lane owns.
    """
    parts = [(bm // down, bn * down // warps) for down in (1, 2, 4, 8) if down <= warps]
    if not is_square:
        return next((part for part in parts if part[0] <= 16), parts[-1])
    possible = (x for x in parts if x[1] % 16 == 0 and (x[0] % 16 == 0 or x[0] == bm))
    return min(possible, key=sum)


def _on_tensor_cores(
    problem: Problem, device: Device, tiles: Iterable[Tile], swapped_below: int
) -> Iterator[Config]:
    for tile in _fitting(problem, device, tiles):
        side = tile[0] + tile[1]
        depths = (64, 128) if side <= 128 else (64,) if side < 192 else (32, 64)
        for bk in depths[: 1 if device.capability < 80 else 2]:  # its registers hold a step
            yield from _pipelines(problem, device, tile, bk, swapped=tile[0] < swapped_below)


def _fitting(problem: Problem, device: Device, tiles: Iterable[Tile]) -> Iterator[Tile]:
    """Of the heights that need as many rows of tiles, only the lowest. Small tiles load more for
    each result, so they are only for a GPU that large ones would leave idle.
    """
    m, n = problem.m, problem.n
    lowest = {(ceil_div(m, x[0]), x[1]): x for x in sorted(tiles, reverse=True)}
    enough = min(m, 64) * min(n, 128) / 2
    tallest = max(4 * m, min(x[0] for x in lowest.values()))
    for (rows, bn), tile in lowest.items():
        is_small = tile[0] * bn < enough or (rows > 1 and tile[0] < 32)
        if tile[0] <= tallest and not (is_small and rows * ceil_div(n, bn) > 2 * device.sm_count):
            yield tile


def _pipelines(
    problem: Problem, device: Device, tile: Tile, bk: int, swapped: bool = False, slices: int = 1
) -> Iterator[Config]:
    bm, bn, warps = tile
    slab_bytes, steps = (bm + bn) * bk * problem.itemsize, ceil_div(problem.k, bk)
    tiles = ceil_div(problem.m, bm) * ceil_div(problem.n, bn)
    most = min(steps // _LEAST_STEPS_IN_A_SPLIT, _MOST_PARTIALS // (problem.m * problem.n))
    filling = (min(each * device.sm_count // tiles, most, _MOST_SPLITS) for each in (1, 2, 4))
    counts = sorted({max(count, 1) for count in (1, *filling)})
    # Without cp.async there are two buffers. With it, small slabs need a deeper ring.
    depths = (4, 6) if slab_bytes <= _SMALL_SLAB else (3, 4)
    for stages in depths if device.capability >= 80 else (2,):
        if stages * (slab_bytes + 1024) <= device.shared_bytes:
            for splits in counts:
                yield _config(
                    bm, bn, bk, warps, stages, 8, splits=splits, swapped=swapped, slices=slices
                )

"""The configs that are worth considering for a problem, for each kernel that the model tunes."""

import functools
from collections.abc import Iterable, Iterator

from .config import Config, ceil_div
from .device import Device
from .problem import Problem

_ANY_HEIGHT = range(16, 257, 16)
_POWERS_OF_TWO = (16, 32, 64, 128, 256)
_TWO_PARTS = (16, 32, 48, 64, 80, 96, 128, 144, 160, 192, 256)
_TALLEST = {64: 256, 128: 256, 192: 192, 256: 128}
"""By width: what the registers hold."""


def fitted_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return _persistent(problem, device, _ANY_HEIGHT, (64, 128, 192, 256), multicasts=True)


def two_part_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    """For Triton, whose tensors have powers of two for sizes."""
    return _persistent(problem, device, _TWO_PARTS, (64, 128, 192), multicasts=False)


def cluster_ranges(problem: Problem, device: Device) -> Iterator[Config]:
    for bm, bn, tiles in _tiles(problem, device, _ANY_HEIGHT, (64, 128)):
        for splits in (2, 3, 4, 6, 8):
            if splits == 2 or tiles * splits <= device.sm_count:
                yield from _rings(problem, device, bm, bn, tiles, splits, swapped=True)


def swapped_ranges(problem: Problem, device: Device) -> Iterator[Config]:
    for bm, bn, tiles in _tiles(problem, device, _POWERS_OF_TWO, (64, 128)):
        for splits in _split_counts(device, tiles, fewest=1):
            yield from _rings(problem, device, bm, bn, tiles, splits, swapped=True, most_stages=8)


def plain_ranges(problem: Problem, device: Device) -> Iterator[Config]:
    for bm, bn, tiles in _tiles(problem, device, (64, 128), (64, 128, 256), swapped=False):
        # Two even where one would fill the GPU, or the benchmark would not show what a split costs.
        for splits in _split_counts(device, tiles, fewest=2):
            yield from _rings(problem, device, bm, bn, tiles, splits, swapped=False, most_stages=12)


def _persistent(
    problem: Problem,
    device: Device,
    heights: Iterable[int],
    widths: Iterable[int],
    multicasts: bool,
) -> Iterator[Config]:
    for bm, bn, tiles in _tiles(problem, device, heights, widths):
        defers = tiles > device.sm_count
        # A warpgroup's epilogue has two buffers of 4 KB. To defer its stores it may take four.
        buffers = bn // 64 * (16384 if defers and bn <= 128 and multicasts else 8192)
        shares_a = multicasts and defers and bm >= 128 and bn >= 128
        for cluster in (1, 2) if shares_a else (1,):
            switches = {"swapped": True, "defers_stores": defers, "cluster": cluster}
            yield from _rings(problem, device, bm, bn, tiles, 1, reserved=buffers, **switches)


def _tiles(
    problem: Problem,
    device: Device,
    heights: Iterable[int],
    widths: Iterable[int],
    swapped: bool = True,
) -> Iterator[tuple[int, int, int]]:
    """Height, width and count. Of the heights that need as many rows of tiles, only the lowest."""
    heights = [bm for bm in heights if bm % 64 == 0 or not problem.a_transposed]
    for bn in widths:
        by_rows = {
            ceil_div(problem.m, bm): bm
            for bm in reversed(heights)
            if bm <= _TALLEST[bn] or not swapped
        }
        for rows, bm in by_rows.items():
            tiles = rows * ceil_div(problem.n, bn)
            # Small tiles load more for each sum. They pay only where they fill an idle GPU.
            is_large = bm * bn >= min(problem.m, 128) * min(problem.n, 128)
            if is_large or tiles <= 2 * device.sm_count or rows == 1:
                yield bm, bn, tiles


def _split_counts(device: Device, tiles: int, fewest: int) -> set[int]:
    most = min(device.sm_count // tiles, 32)
    return {max(fewest, count) for count in (fewest, most // 2, most)}


def _rings(
    problem: Problem,
    device: Device,
    bm: int,
    bn: int,
    tiles: int,
    splits: int,
    *,
    reserved: int = 0,
    most_stages: int = 16,
    **switches: int,
) -> Iterator[Config]:
    """Steps of either depth, in an SM's shared memory or in the half that leaves room beside it."""
    may_halve = tiles * splits <= device.sm_count and bm + bn <= 128
    for bk in (64, 128):
        counts = {
            min((room - reserved - 1024) // ((bm + bn) * bk * 2), most_stages)
            for room in (device.shared_bytes, device.shared_bytes // 2 if may_halve else 0)
        }
        for stages in sorted(counts):
            if stages >= 4 or (bk == 64 and stages == 3):
                ranges = min(splits, ceil_div(problem.k, bk))
                yield _config(bm, bn, bk, stages, ranges, **switches)


@functools.cache
def _config(bm: int, bn: int, bk: int, stages: int, splits: int, **switches: bool) -> Config:
    warps, group_m = (bn if switches["swapped"] else bm) // 16, 8 if bm > 128 else 16
    return Config(
        bm, bn, bk, warps, stages, group_m, splits=splits, dependent_launch=True, **switches
    )

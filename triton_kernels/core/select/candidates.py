"""The configs that are worth considering for a problem, for each kernel that the model tunes."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..plan import Config
from ..problem import Device, Problem, ceil_div
from .heuristics import MULTIPLES_OF_16, POWERS_OF_TWO
from .tilings import Tiling, largest_if_it_fits, paired_if_free, tilings_of

_SUMS_OF_TWO_POWERS = (16, 32, 48, 64, 80, 96, 128, 144, 160, 192, 256)

_GATED_WIDTHS = (128, 256)

_ALONE = ((1, 1),)
_PAIRS = (*_ALONE, (1, 2), (2, 1))
_QUADS = (*_PAIRS, (2, 2), (1, 4), (4, 1))
_STACKS = (*_ALONE, (2, 1), (3, 1), (4, 1))

_config = functools.cache(Config)

_LONG_RUN = 32 << 20
"""Bytes of slabs over all blocks, from which on it can matter where the blocks land."""
_ENOUGH_IN_FLIGHT = 5.5e6
"""Bytes that keep DRAM busy."""


def fitted_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    tilings = tilings_of(problem, device, MULTIPLES_OF_16, (64, 128, 192, 256), _QUADS)
    for tiling in paired_if_free(problem, device, largest_if_it_fits(problem, device, tilings)):
        yield from _persistent(
            problem, device, tiling, deferring_buffers=4 if tiling.bn <= 128 else 2
        )


def two_part_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    """For Triton, whose tensors have powers of two for sizes."""
    tilings = tilings_of(problem, device, _SUMS_OF_TWO_POWERS, (64, 128, 192), _STACKS)
    for tiling in largest_if_it_fits(problem, device, tilings):
        # With no multicast, a cluster only keeps blocks together. It is worth no extra row.
        if tiling.rows == ceil_div(problem.m, tiling.bm):
            yield from _persistent(problem, device, tiling, deferring_buffers=2)


def gated_tiles(problem: Problem, device: Device) -> Iterator[Config]:
    tilings = list(tilings_of(problem, device, range(16, 129, 16), _GATED_WIDTHS, _PAIRS))
    return _gated(problem, device, paired_if_free(problem, device, tilings), deferring_buffers=4)


def gated_powers_of_two(problem: Problem, device: Device) -> Iterator[Config]:
    tilings = tilings_of(problem, device, (16, 32, 64, 128), _GATED_WIDTHS, _STACKS[:2])
    return _gated(problem, device, tilings, deferring_buffers=2)


def _gated(
    problem: Problem, device: Device, tilings: Iterable[Tiling], deferring_buffers: int
) -> Iterator[Config]:
    """For both weights side by side. A warpgroup multiplies 64 columns of each."""
    for tiling in tilings:
        for config in _persistent(problem, device, tiling, deferring_buffers, products=2):
            yield replace(config, warps=config.warps // 2)


def cluster_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, MULTIPLES_OF_16, (64, 128), _QUADS, splits=2):
        for splits in (2, 3, 4, 6, 8):
            fits = tiling.tiles * splits <= device.sm_count
            if splits * tiling.cluster <= 8 and (fits or splits == 2):
                configs = _pipelines(problem, device, tiling, splits, swapped=True)
                yield from _with_and_without_pdl(problem, tiling, configs)


def swapped_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, POWERS_OF_TWO, (64, 128), _ALONE):
        for splits in _split_counts(device, tiling, fewest=1):
            yield from _pipelines(problem, device, tiling, splits, most_stages=8, swapped=True)


def plain_split_k(
    problem: Problem, device: Device, clusters: Iterable[tuple[int, int]] = _ALONE
) -> Iterator[Config]:
    for tiling in tilings_of(problem, device, (64, 128), (64, 128, 256), clusters, splits=2):
        for splits in _split_counts(device, tiling, fewest=2):
            yield from _pipelines(problem, device, tiling, splits, most_stages=12, swapped=False)


def multicast_split_k(problem: Problem, device: Device) -> Iterator[Config]:
    return plain_split_k(problem, device, _QUADS)


def _persistent(
    problem: Problem, device: Device, tiling: Tiling, deferring_buffers: int, products: int = 1
) -> Iterator[Config]:
    defers = tiling.waves(device) > 1
    epilogue_bytes = tiling.bn // (64 * products) * 4096 * (deferring_buffers if defers else 2)
    configs = _pipelines(
        problem, device, tiling, 1, epilogue_bytes, swapped=True, defers_stores=defers
    )
    if tiling.drifts(problem):
        return map(_without_pdl, configs)
    return _with_and_without_pdl(problem, tiling, configs)


def _with_and_without_pdl(
    problem: Problem, tiling: Tiling, configs: Iterable[Config]
) -> Iterator[Config]:
    """With PDL, blocks land wherever an SM comes free. Without it they land in order, which a pair
    in a steady run does not need.
    """
    is_steady_pair = tiling.cluster == 2 and tiling.is_steady(problem)
    may_wait = tiling.slab_bytes(problem) > _LONG_RUN and not is_steady_pair
    for config in configs:
        yield config
        if may_wait and config.bk * problem.itemsize == 128 and tiling.bm + tiling.bn > 96:
            yield _without_pdl(config)


@functools.cache
def _without_pdl(config: Config) -> Config:
    return replace(config, dependent_launch=False)


def _split_counts(device: Device, tiling: Tiling, fewest: int) -> set[int]:
    most = min(device.sms_for_clusters_of(tiling.cluster) // tiling.tiles, 32)
    return {max(fewest, count) for count in (fewest, most // 2, most)}


def _pipelines(
    problem: Problem,
    device: Device,
    tiling: Tiling,
    splits: int,
    reserved_bytes: int = 0,
    most_stages: int = 16,
    **switches: bool,
) -> Iterator[Config]:
    """Either BK, in an SM's shared memory or in the half that leaves room for a second block."""
    side, blocks = tiling.bm + tiling.bn, tiling.tiles * splits
    warps = (tiling.bn if switches["swapped"] else tiling.bm) // 16
    may_halve = blocks <= device.sm_count and side <= 128
    rooms = (device.shared_bytes, device.shared_bytes // 2)[: 1 + may_halve]
    for bk_bytes in (128, 256):
        bk = bk_bytes // problem.itemsize
        depths = {min((x - reserved_bytes - 1024) // (side * bk_bytes), most_stages) for x in rooms}
        if tiling.rows == 1 and not problem.b.transposed:
            # With more under way, the blocks drift apart, and so do their reads of B's rows.
            step_bytes = min(blocks, device.sm_count) * tiling.bn * bk_bytes
            depths.add(min(round(_ENOUGH_IN_FLIGHT / step_bytes), *depths))
        possible, group = min(splits, ceil_div(problem.k, bk)), _group_m(device, tiling)
        for stages in sorted(depth for depth in depths if depth >= 3):
            sizes = tiling.bm, tiling.bn, bk, warps, stages, group, *tiling[2:4], possible
            yield _config(*sizes, dependent_launch=True, **switches)


def _group_m(device: Device, tiling: Tiling) -> int:
    """With 4 rows in a band, the SMs of a GPC share a square of tiles, and ask the L2 for less.
    With 8, fewer bands read B from DRAM, and a low grid is not cut in two.
    """
    is_short = tiling.tiles <= 3 * device.sm_count
    return 4 if is_short and tiling.rows > 6 and tiling.cluster_n == 1 else 8

"""The ways to divide a problem among blocks, and the workspace that each way needs."""

from typing import NamedTuple

import torch

from ..problem import Device, EpilogueGradient, Operand, Problem, ceil_div
from .config import Config

# Stream-K's fixup costs about as much as several steps, and one block does all of a tile's.
_MIN_STEPS_PER_RUN = 8
_MAX_BLOCKS_PER_TILE = 4
_TILES_PER_BAND = 4
SHORT_SIDE = 256
"""A product with no more than this for N or K is bound by DRAM."""


class Schedule(NamedTuple):
    blocks: int
    workspace: tuple[Operand, ...] = ()


class _Zeros(Operand):
    @property
    def starts_as_zeros(self) -> bool:
        return True


def data_parallel(problem: Problem, config: Config, device: Device) -> Schedule:
    """One block for each tile, in whole clusters, and for each of its splits."""
    return Schedule(config.tile_count(problem) * config.splits)


def persistent(problem: Problem, config: Config, device: Device) -> Schedule:
    """At most one block for each SM, in whole clusters."""
    tiles, sms = config.tile_count(problem), device.sms_for_clusters_of(config.cluster)
    if problem.m <= config.bm < 128:  # bound by DRAM, which every SM helps to keep busy
        return Schedule(min(tiles, sms))
    # More would finish no sooner, and even waves share more of their slabs through the L2.
    return Schedule(ceil_div(tiles // config.cluster, ceil_div(tiles, sms)) * config.cluster)


def in_strips(problem: Problem, config: Config, device: Device) -> Schedule:
    """Of `fitted_tiles`: persistent, unless a cluster splits K."""
    _require_whole_strips(problem, config)
    return (data_parallel if config.splits > 1 else persistent)(problem, config, device)


def split_strips(problem: Problem, config: Config, device: Device) -> Schedule:
    """Of its tiles, with split-K through a workspace."""
    _require_whole_strips(problem, config)
    return split_k(problem, config, device)


def _require_whole_strips(problem: Problem, config: Config) -> None:
    if not config.swapped and config.bm % 64 and config.bm < problem.m:
        raise ValueError("needs a multiple of 64 for bm, unless it is swapped or has all rows")


def on_every_sm(problem: Problem, config: Config, device: Device) -> Schedule:
    """Persistent, for tiles that are unequal or bound by DRAM."""
    return Schedule(min(config.tile_count(problem), device.sms_for_clusters_of(config.cluster)))


def over_a_batch(problem: Problem, config: Config, device: Device) -> Schedule:
    """Even waves pay only for equal tiles with long main loops."""
    is_even = not problem.row_groups and min(problem.n, problem.k) > SHORT_SIDE
    return (persistent if is_even else on_every_sm)(problem, config, device)


def split_k(problem: Problem, config: Config, device: Device) -> Schedule:
    """The workspace is each split's partial sums, one below the other, with aligned rows."""
    rows, cols = config.splits * problem.c.batch * problem.m, 4 * ceil_div(problem.n, 4)
    partials = Operand.dense("partials", torch.float32, rows, cols)
    return Schedule(data_parallel(problem, config, device).blocks, (partials,))


def split_k_if_split(problem: Problem, config: Config, device: Device) -> Schedule:
    """For a kernel that stores the result itself if there is only one split."""
    return (split_k if config.splits > 1 else data_parallel)(problem, config, device)


def stream_k(problem: Problem, config: Config, device: Device) -> Schedule:
    """One block for each SM. They share the steps of the tiles that don't fill a wave.

    The workspace has a row for each block that shares: its partial sums, and a flag for each warp.
    A last row of flags counts the blocks that have started.
    """
    leftover = config.tile_count(problem) % device.sm_count
    per_tile = min(config.step_count(problem) // _MIN_STEPS_PER_RUN, _MAX_BLOCKS_PER_TILE)
    sharers = min(max(leftover * per_tile, leftover, 1), device.sm_count)
    partials = Operand.dense("partials", torch.float32, sharers, config.bm * config.bn)
    return Schedule(
        device.sm_count, (partials, _Zeros.dense("flags", torch.int32, sharers + 1, config.warps))
    )


def in_bands(problem: Problem, config: Config, device: Device) -> Schedule:
    """For an epilogue's gradient. To sum columns, a block takes a band of several tiles, one below
    the other, and the workspace has a row of sums for each band.
    """
    assert isinstance(problem, EpilogueGradient)
    down, across = config.grid(problem)
    if problem.of_bias is None:
        return Schedule(down * across)
    bands = ceil_div(down, _TILES_PER_BAND)
    sums = Operand.dense("band sums", torch.float32, bands, problem.n, padded=True)
    return Schedule(bands * across, (sums,) if bands > 1 else ())


def persistent_on_terms(problem: Problem, config: Config, device: Device) -> Schedule:
    """For split precision: the workspace is bf16 terms of A and of B in turn, from low to high."""
    terms = tuple(
        Operand.dense(f"{x.name} {size}", torch.bfloat16, x.rows, x.cols, x.transposed, padded=True)
        for size in ("low", "middle", "high")
        for x in problem.inputs
    )
    return Schedule(persistent(problem, config, device).blocks, terms)

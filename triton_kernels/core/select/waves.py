"""Tiles for Hopper's FP8 and batched kernels, by a rough count of waves and steps."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..plan import ChooseConfig, Config
from ..plan.schedules import SHORT_SIDE
from ..problem import LINE, Device, Problem, ScaledProduct, ceil_div
from .work import TILE_AREA

# In units of the largest tile's step.
_LOADING, _SHORTEST_STEP, _EPILOGUE, _BETWEEN_TILES = 0.9 / (256 + 128), 0.15, 1.5, 0.5
_POWER_OF_LOADS = 0.5
"""The clock falls with the bytes that move, even where they hide behind the multiplying."""
_MOST_STAGES = 16
_PAIRED_FROM = 64 << 20
"""Bytes of slabs over all blocks, from which on the L2 is worth relieving."""
_DRIFTING_FROM = 1 << 30
"""From so many on, blocks that do not multicast must start in order, which PDL upsets."""
_LOW_RING = 1200
"""Rows of slabs in the ring of a low tile."""


def scaled_tiles(multicasts: bool) -> ChooseConfig:
    """CUDA's kernel multicasts, and has sizes that are not powers of two."""

    def choose(problem: Problem, device: Device) -> Config:
        assert isinstance(problem, ScaledProduct)
        is_free = multicasts and problem.scheme != "block"
        widths = (32, 64, 96, 128, 160, 192, 256) if is_free else (32, 64, 128, 256)
        only_row = 16 * ceil_div(problem.m, 16) if multicasts else 64 * ceil_div(problem.m, 64)
        heights = {min(64, only_row), min(128, only_row)}
        tiles = [Config(bm, bn, LINE, 4 * ceil_div(bm, 64)) for bm in heights for bn in widths]
        config = _quickest(tiles, problem, device)
        buffers = config.warps * 4096 * (config.bn % 64 == 0)
        config = _pipelined(config, device, reserved=buffers, per_stage=16 * config.warps * 4 + 32)
        config = replace(
            config,
            defers_stores=multicasts and _loops(config, problem, device) and not problem.promotes,
        )
        if config.bm <= 64:  # bound by DRAM, which more in flight only slows
            config = replace(
                config, stages=min(config.stages, _LOW_RING // (config.bm + config.bn))
            )
        if not multicasts and _slab_bytes(config, problem) > _DRIFTING_FROM:
            return replace(config, dependent_launch=False)
        down, across = config.grid(problem)
        if down > 1 and down % 2 == 0 and config.bn >= config.bm:
            return _paired(config, problem, device, cluster_m=2)
        may_share_a = multicasts and across % 2 == 0 and config.bm >= 64
        return _paired(config, problem, device, cluster_n=2) if may_share_a else config

    return choose


def batched_tiles(heights: Sequence[int], multicasts: bool) -> ChooseConfig:
    def choose(problem: Problem, device: Device) -> Config:
        possible = [bm for bm in heights if bm % 64 == 0 or not problem.a.transposed]
        if problem.row_groups:  # a tile is only as high as its rows need, so leave room for skew
            wanted = min(4 * problem.m / problem.row_groups, problem.m, 256)
            possible = [next(bm for bm in (32, 64, 128, 256) if bm >= wanted)]
        tiles = [Config(bm, bn, 64, bn // 16, swapped=True) for bm in possible for bn in (64, 128)]
        config = _quickest(
            (x for x in tiles if x.bm <= 2 * x.bn or len(possible) == 1), problem, device
        )
        config = _pipelined(config, device, reserved=config.warps * 4096, per_stage=16)
        if problem.k <= SHORT_SIDE:  # DRAM takes whole rows of C best
            return replace(config, group_m=1)
        if problem.row_groups and not multicasts:  # they drift, so keep a wave's A small
            return replace(config, group_m=config.group_m // 2)
        defers = multicasts and config.bm == 256 and not problem.row_groups
        config = replace(config, defers_stores=defers and _loops(config, problem, device))
        is_even = config.grid(problem)[1] % 2 == 0
        if multicasts and is_even and config.bm >= (256 if problem.row_groups else 128):
            return _paired(config, problem, device, cluster_n=2)
        return config

    return choose


def _quickest(configs: Iterable[Config], problem: Problem, device: Device) -> Config:
    def duration(config: Config) -> tuple[float, int]:
        area = (config.bm if config.swapped else 16 * config.warps) * config.bn / TILE_AREA
        loading = _LOADING * (config.bm + config.bn)
        step = max(area, loading, _SHORTEST_STEP) + _POWER_OF_LOADS * loading
        steps = config.step_count(problem) / (problem.c.batch if problem.groups else 1)
        waves = ceil_div(config.tile_count(problem), device.sm_count)
        return waves * (steps * step + _EPILOGUE * area + _BETWEEN_TILES), config.bm

    return min(configs, key=duration)


def _loops(config: Config, problem: Problem, device: Device) -> bool:
    return config.tile_count(problem) > device.sm_count


def _pipelined(config: Config, device: Device, reserved: int, per_stage: int) -> Config:
    room = device.shared_bytes - reserved - 512
    stages = min(room // ((config.bm + config.bn) * LINE + per_stage), _MOST_STAGES)
    return replace(config, stages=stages, group_m=2048 // config.bm, dependent_launch=True)


def _paired(config: Config, problem: Problem, device: Device, **cluster: Any) -> Config:
    is_worth_it = _slab_bytes(config, problem) > _PAIRED_FROM
    return replace(config, **cluster) if is_worth_it else config


def _slab_bytes(config: Config, problem: Problem) -> int:
    return config.tile_count(problem) * (config.bm + config.bn) * problem.k * problem.itemsize

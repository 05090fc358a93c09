"""Simple rules for a config, for the lessons and for the kernels that have no cost model."""

from collections.abc import Sequence
from dataclasses import replace

from ..plan import ChooseConfig, Config
from ..problem import Device, Problem, ceil_div

POWERS_OF_TWO = (16, 32, 64, 128, 256)
MULTIPLES_OF_16 = range(16, 257, 16)

_TILE_OVERHEAD_ROWS = 32  # a tile's loads of B and its epilogue, as so many rows more
_MOST_STAGES = 8


def best_fit(*largest_first: Config) -> ChooseConfig:
    """Chooses the first that fits in shared memory and has tiles for half the SMs, or the last."""

    def choose(problem: Problem, device: Device) -> Config:
        for config in largest_first[:-1]:
            fits = config.pipeline_bytes(problem.itemsize) < device.shared_bytes
            if fits and 2 * config.tile_count(problem) >= device.sm_count:
                return config
        return largest_first[-1]

    return choose


def split_to_fill(choose_tile: ChooseConfig, most: int) -> ChooseConfig:
    """Splits K until each SM has a block, and at least in two, to show what that costs."""

    def choose(problem: Problem, device: Device) -> Config:
        config = choose_tile(problem, device)
        wanted = max(device.sm_count // config.tile_count(problem), 2)
        return replace(config, splits=min(wanted, most, config.step_count(problem)))

    return choose


def fit_to_rows(choose_tile: ChooseConfig) -> ChooseConfig:
    """For swapped operands: lowers the tile to the first power of two that covers M."""

    def choose(problem: Problem, device: Device) -> Config:
        config = choose_tile(problem, device)
        return next(
            (x for x in _lowered(config, POWERS_OF_TWO, problem) if x.bm >= problem.m), config
        )

    return choose


def fit_to_waves(tallest: Config, heights: Sequence[int]) -> ChooseConfig:
    """For swapped operands: takes the height whose waves end soonest."""

    def choose(problem: Problem, device: Device) -> Config:
        def duration(config: Config) -> int:
            waves = ceil_div(config.tile_count(problem), device.sm_count)
            return waves * (config.bm + _TILE_OVERHEAD_ROWS)

        return min(_lowered(tallest, heights, problem), key=duration)

    return choose


def _lowered(config: Config, heights: Sequence[int], problem: Problem) -> list[Config]:
    """Lower tiles get deeper pipelines, in as much shared memory."""
    rows = config.stages * (config.bm + config.bn)
    return [
        replace(config, bm=bm, stages=min(rows // (bm + config.bn), _MOST_STAGES))
        for bm in heights
        if bm <= config.bm and (bm % 64 == 0 or not problem.a.transposed)  # the TMA's box
    ]

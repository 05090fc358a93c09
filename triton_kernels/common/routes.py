"""When a kernel is worth taking: pure functions of the problem, its tiles and the GPU."""

from collections.abc import Callable
from dataclasses import dataclass

from .config import Config
from .device import Device
from .problem import Problem
from .stage import StageGemm

Rule = Callable[[Problem, Config, Device], bool]


def always(problem: Problem, config: Config, device: Device) -> bool:
    return True


def fills_half_the_gpu(problem: Problem, config: Config, device: Device) -> bool:
    return 2 * config.tile_count(problem.m, problem.n) > device.sm_count


def is_deep(problem: Problem, config: Config, device: Device) -> bool:
    """Few tiles, and enough steps to repay a second launch."""
    return config.step_count(problem) >= 32 and not fills_half_the_gpu(problem, config, device)


@dataclass(frozen=True)
class Route:
    stage: str
    gemm: StageGemm
    suits: Rule = always
    precision: str = "ieee"


def hopper_routes(persistent: StageGemm, tma_wgmma: StageGemm, split_k: StageGemm) -> list[Route]:
    """For all but small problems, which each language serves in its own way."""
    square = {"bm": 128, "bn": 128, "stages": 5}
    return [
        Route("persistent", persistent, fills_half_the_gpu),
        Route("persistent", persistent.configured(**square), fills_half_the_gpu),
        Route("tma_wgmma", tma_wgmma, fills_half_the_gpu),
        Route("split_k", split_k.configured(**square), is_deep),
    ]


SMALL_TILES = {"bm": 64, "bn": 64, "bk": 64, "warps": 4, "stages": 4}

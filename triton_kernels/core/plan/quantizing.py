"""How both back ends' kernels go about quantizing.

A thread block takes a region of the input, which is one block of the scheme, or several that are
one row high or one column wide. It reads the region a tile at a time, and twice unless that is all.
"""

from typing import NamedTuple

import torch

from ..problem import Device, Operand, Problem, Quantization, ceil_div
from .config import Config
from .plan import Plan
from .schedules import Schedule

_SMALLEST_TILE, _LARGEST_TILE = 4096, 16384
REGIONS_OF_A_TENSOR = 1024


class Pass(NamedTuple):
    region: tuple[int, int]
    maxima: Operand | None
    """With one scale for all, a first pass leaves each region's largest magnitude here."""
    constants: dict[str, int]


def choose_tile(problem: Problem, device: Device) -> Config:
    assert isinstance(problem, Quantization)
    rows, cols = (1 << (side - 1).bit_length() for side in problem.block)
    largest = _SMALLEST_TILE if _is_shared(problem) else _LARGEST_TILE
    area = min(max(rows * (cols if cols > 1 else 64), _SMALLEST_TILE), largest)
    bn = min(max(cols, 16), area) if cols > 1 else 32 if rows > 512 else 64
    return Config(area // bn, bn, warps=8 if area == _LARGEST_TILE else 4, dependent_launch=True)


def in_regions(problem: Problem, config: Config, device: Device) -> Schedule:
    assert isinstance(problem, Quantization)
    rows, cols = _region(problem, config)
    count = ceil_div(problem.m, rows) * ceil_div(problem.n, cols)
    maxima = Operand.dense("maxima", torch.float32, 1, count)
    return Schedule(count, (maxima,) if _is_shared(problem) else ())


def quantizing_passes(plan: Plan) -> list[Pass]:
    problem, config = plan.problem, plan.config
    assert isinstance(problem, Quantization)
    (rows, cols), shared = _region(problem, config), _is_shared(problem)
    constants = {
        "DOWN": int(problem.block[0] > 1 or shared),
        "ACROSS": int(problem.block[1] > 1),
        "ONE_TILE": int(rows <= config.bm and cols <= config.bn),
        "ALIGNED": int(problem.a.has_aligned_rows and problem.n % 16 == cols % 16 == 0),
        "LARGEST": int(torch.finfo(problem.c.dtype).max),
    }
    maxima = plan.workspace[0] if shared else None
    steps = [(1, 0), (0, 1)] if shared else [(1, 1)]
    return [Pass((rows, cols), maxima, constants | {"MEASURES": x, "WRITES": y}) for x, y in steps]


def _is_shared(problem: Quantization) -> bool:
    """The whole input has one scale, and is too large for one thread block."""
    is_whole = problem.block == (problem.m, problem.n)
    return is_whole and problem.n > 1 and problem.m * problem.n > _LARGEST_TILE


def _region(problem: Quantization, config: Config) -> tuple[int, int]:
    rows, cols = problem.block
    if not _is_shared(problem):
        return rows if rows > 1 else config.bm, cols if cols > 1 else config.bn
    down, across = config.grid(problem)
    wide = ceil_div(across, REGIONS_OF_A_TENSOR)
    high = ceil_div(down, REGIONS_OF_A_TENSOR // ceil_div(across, wide))
    return high * config.bm, wide * config.bn

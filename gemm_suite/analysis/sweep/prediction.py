"""The library's cost model, for the configs of a sweep."""

import functools
import json
import math
from dataclasses import replace
from pathlib import Path

from gemm_suite.triton_kernels.common import tuning
from gemm_suite.triton_kernels.common.config import Config
from gemm_suite.triton_kernels.common.cost import Costs, microseconds
from gemm_suite.triton_kernels.common.problem import Problem
from gemm_suite.triton_kernels.common.work import Work, work_of

from ..inspection.architectures import Architecture
from .space import MOST_REGISTERS, Point, tuning_of

COSTS_FILE = Path(__file__).with_name("costs.json")
"""Prices for the kernels that only a sweep explores."""
_WARP_ROWS = 64
_WIDEST_STORE = 16


def predicted_seconds(point: Point, problem: Problem, architecture: Architecture) -> float:
    costs = _prices().get(point.kernel, Costs())
    return microseconds(work(point, problem, architecture), costs) / 1e6


def is_calibrated(point: Point, architecture: Architecture) -> bool:
    return architecture.device.capability == 90 and point.kernel in _prices()


def work(point: Point, problem: Problem, architecture: Architecture) -> Work:
    config, device = point.config, architecture.device
    if tuned := tuning_of(point.backend, point.stage):
        return tuned.work(problem, config, device)
    if point.stage == "hilbert_order":  # its waves are about square
        config = replace(config, group_m=math.isqrt(device.sm_count))
    alone = work_of(problem, config, device, splits_in_cluster=False, multicasts=False)
    together = max(1, min(alone.waves, _blocks_per_sm(point, problem, architecture)))
    # A wider vector takes two stores, each of which fills half of every sector.
    splits_stores = (point.out_vector or 1) * problem.out_dtype.itemsize > _WIDEST_STORE
    return alone._replace(
        # The blocks on an SM hide each other's waits, as one ring of all their slots would.
        # Each has a slot idle for part of a step, at its barrier.
        stages=(config.stages - 0.5) * together,
        operand_reads=_fragment_reads(config, alone) if _uses_mma(point) else alone.operand_reads,
        stores_off_sector=alone.stores_off_sector or splits_stores,
    )


def _uses_mma(point: Point) -> bool:
    """Its operands pass through registers. On Hopper, Triton's wgmma reads them in place."""
    return point.backend != "triton"


def _blocks_per_sm(point: Point, problem: Problem, architecture: Architecture) -> int:
    """With a guess at the registers, because ranking comes before compiling."""
    registers = min(point.sums_per_thread + (100 if _uses_mma(point) else 32), MOST_REGISTERS)
    block = 32 * point.config.warps, registers, point.config.pipeline_bytes(problem.dtype)
    return min(architecture.block_limits(*block).values())


def _fragment_reads(config: Config, alone: Work) -> float:
    """Each warp reads its own rows of A and columns of B."""
    rows_and_columns = config.warps * _WARP_ROWS + config.bm * config.bn / _WARP_ROWS
    return alone.slab * rows_and_columns / (config.bm + config.bn)


@functools.cache
def _prices() -> dict[str, Costs]:
    own = {name: Costs(**costs) for name, costs in json.loads(COSTS_FILE.read_text()).items()}
    return own | tuning.prices()

"""The library's cost model, for the configs of a sweep."""

import math
from dataclasses import replace
from pathlib import Path

from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.core.select.cost import Prices, microseconds
from gemm_suite.triton_kernels.core.select.prices import load_prices
from gemm_suite.triton_kernels.core.select.work import Work, work_of

from ..inspection.architectures import Architecture
from .space import MOST_REGISTERS, Point, model_of

PRICES_FILE = Path(__file__).with_name("prices.json")
"""Prices for the kernels that only a sweep explores."""
_WARP_ROWS = 64
_WIDEST_STORE = 16


def predicted_seconds(point: Point, problem: Problem, architecture: Architecture) -> float:
    if model := model_of(point.kernel):
        return model.predict(problem, point.config, architecture.device) / 1e6
    prices = _prices().get(point.kernel, Prices())
    return microseconds(work(point, problem, architecture), prices) / 1e6


def is_calibrated(point: Point, architecture: Architecture) -> bool:
    return architecture.device.capability == 90 and point.kernel in _prices()


def work(point: Point, problem: Problem, architecture: Architecture) -> Work:
    config, device = point.config, architecture.device
    if model := model_of(point.kernel):
        return model.work(problem, config, device)
    if point.stage == "hilbert_order":  # its waves are about square
        config = replace(config, group_m=math.isqrt(device.sm_count))
    alone = work_of(problem, config, device, splits_in_cluster=False)
    together = max(1, min(alone.waves, _blocks_per_sm(point, problem, architecture)))
    # A wider vector takes two stores, each of which fills half of every sector.
    splits_stores = (point.out_vector or 1) * problem.c.dtype.itemsize > _WIDEST_STORE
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
    registers = min(point.accumulators + (100 if _uses_mma(point) else 32), MOST_REGISTERS)
    block = 32 * point.config.warps, registers, point.config.pipeline_bytes(problem.itemsize)
    return min(architecture.block_limits(*block).values())


def _fragment_reads(config: Config, alone: Work) -> float:
    """Each warp reads its own rows of A and columns of B."""
    rows_and_columns = config.warps * _WARP_ROWS + config.bm * config.bn / _WARP_ROWS
    return alone.slab * rows_and_columns / (config.bm + config.bn)


def _prices() -> dict[str, Prices]:
    return load_prices(PRICES_FILE) | load_prices()

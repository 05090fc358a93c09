"""Finds each block's largest finite magnitude, and writes the block in FP8, divided by a scale that
makes that the type's largest number. core/plan/quantizing.py describes regions and tiles.
"""

from typing import Any

import triton
import triton.language as tl

from ..core.plan import Plan, needs
from ..core.plan.quantizing import REGIONS_OF_A_TENSOR, choose_tile, in_regions, quantizing_passes
from ..include.dependent_launch import await_earlier_kernels
from ..include.matrix import Matrix, load_tile, store_at, store_tile
from ..runtime import TritonCall, call, triton_kernel

_SMALLEST_SCALE = tl.constexpr(2.0**-126)
_MOST_REGIONS = tl.constexpr(REGIONS_OF_A_TENSOR)


@triton.jit
def _read(x: Matrix, top: tl.tensor, left: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """An infinity becomes NaN, where rounding would hide it as the largest finite number."""
    tile = load_tile(x, top + tl.arange(0, C.BM), left + tl.arange(0, C.BN)).to(tl.float32)
    return tl.fma(tile, 0.0, tile)


@triton.jit
def _write(q: Matrix, top: tl.tensor, left: tl.tensor, tile: tl.tensor, C: tl.constexpr) -> None:
    store_tile(q, top + tl.arange(0, C.BM), left + tl.arange(0, C.BN), tile)


@triton.jit
def _largest(tile: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """Of each block. It passes over NaN."""
    largest = tl.abs(tile)
    if C.ACROSS:
        largest = tl.max(largest, 1, keep_dims=True)
    return tl.max(largest, 0, keep_dims=True) if C.DOWN else largest


@triton.jit
def _up_to(x: Matrix, bottom: tl.tensor, right: tl.tensor) -> Matrix:
    return Matrix(x.data, bottom, right, x.row_stride, x.col_stride)


@triton.jit
def quantize(
    x: Matrix,
    q: Matrix,
    scales: Matrix,
    maxima: tl.tensor,
    rows: tl.tensor,
    cols: tl.tensor,
    C: tl.constexpr,
) -> None:
    across = (x.cols - 1) // cols + 1
    row, col = tl.program_id(0) // across, tl.program_id(0) % across
    top, left = row * rows, col * cols
    bottom, right = top + min(rows, x.rows - top), left + min(cols, x.cols - left)
    region, result = _up_to(x, bottom, right), _up_to(q, bottom, right)
    await_earlier_kernels(C.DEPENDENT_LAUNCH)

    if not C.MEASURES:  # with one scale for all, the launch before this one has measured
        regions = tl.arange(0, _MOST_REGIONS)[None, :]
        tile = tl.load(maxima + regions, mask=regions < tl.num_programs(0), other=0.0)
    elif C.ONE_TILE:
        tile = _read(region, top, left, C)
    else:
        tile = tl.zeros((C.BM, C.BN), tl.float32)
        for i in range(top, bottom, C.BM):
            for j in range(left, right, C.BN):
                tile = tl.maximum(tile, tl.abs(_read(region, i, j, C)))
    largest = _largest(tile, C)

    if C.WRITES:
        scale = tl.maximum(tl.div_rn(largest, C.LARGEST * 1.0), _SMALLEST_SCALE)
        own_rows = (row if C.DOWN else top) + tl.arange(0, scale.shape[0])
        own_cols = (col if C.ACROSS else left) + tl.arange(0, scale.shape[1])
        store_at(scales, own_rows[:, None], own_cols[None, :], scale)
        factor = tl.div_rn(1.0, scale)
        if C.ONE_TILE and C.MEASURES:
            _write(result, top, left, tile * factor, C)
        else:
            for i in range(top, bottom, C.BM):
                for j in range(left, right, C.BN):
                    _write(result, i, j, _read(region, i, j, C) * factor, C)
    else:
        tl.store(maxima + tl.program_id(0), tl.max(largest))


def _calls(plan: Plan) -> list[TritonCall]:
    problem: Any = plan.problem
    matrices = [Matrix.of(x) for x in (problem.a, problem.c, problem.scales)]
    return [
        call(quantize, plan, *matrices, maxima, *region, **constants)
        for region, maxima, constants in quantizing_passes(plan)
    ]


QUANTIZE = triton_kernel(quantize, needs.QUANTIZING, choose_tile, schedule=in_regions, calls=_calls)

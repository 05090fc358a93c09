"""Swapped operands (swap-AB).

Limit:  wgmma's first operand is always 64 rows high. With fewer rows in A, as in decoding, most of
        each product and of each slot is padding.
Idea:   compute the tile's transpose, Bᵀ Aᵀ. wgmma's free dimension then lies along M, so a tile can
        be as low as 16 rows. The epilogue transposes it back.
Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
"""

from dataclasses import replace

import triton
import triton.language as tl

from ..core.plan import Config, needs, schedules
from ..core.problem import Device, Problem
from ..core.select.heuristics import best_fit, fit_to_rows
from ..include.matrix import Matrix, store_tile
from ..include.tile_order import grouped_order
from ..include.tma import depth, load_slab
from ..runtime import gemm_stage
from .s16_tma_wgmma import arguments


@triton.jit
def swapped_tiles(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN)
    for index in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BN, BM), tl.float32)
        for step in range(tl.cdiv(depth(a, A_TRANSPOSED), BK)):
            a_slab = load_slab(a, top, step * BK, A_TRANSPOSED)
            acc = tl.dot(load_slab(b, step * BK, left, B_TRANSPOSED).T, a_slab.T, acc)
        store_tile(c, top + tl.arange(0, BM), left + tl.arange(0, BN), acc.T)


@triton.jit
def gemm_swapped_operands(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    swapped_tiles(a, b, c, BM, BN, BK, GROUP_M, A_TRANSPOSED, B_TRANSPOSED)


TALLEST = Config(bm=256, bn=128, bk=64, warps=8, stages=4, group_m=8, swapped=True)


def choose_config(problem: Problem, device: Device) -> Config:
    """With no producer, a step takes a fixed time. So a low tile takes fewer, deeper ones."""
    config = fit_to_rows(best_fit(TALLEST))(problem, device)
    return replace(config, bk=128, stages=5) if config.bm <= 32 else config


matmul = gemm_stage(
    gemm_swapped_operands, needs.TMA_ANY_LAYOUT, choose_config, arguments, schedules.persistent
)

"""Split-K.

Limit:  a small C has fewer tiles than the GPU has SMs, however deep K is.
Idea:   split K, with a program for each split of each tile. The programs write fp32 partial sums to
        a workspace, and a second kernel reduces them in a fixed order, so results repeat bit for
        bit, as they would not with atomics.
Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
"""

from typing import Any

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs, schedules
from ..core.select.heuristics import best_fit, split_to_fill
from ..include.matrix import Matrix, load_at, store_at, store_tile
from ..include.tile_order import grouped_order
from ..include.tma import depth, load_slab, slab_descriptors
from ..runtime import TritonCall, call, gemm_stage


@triton.jit
def own_split(
    c: Matrix, steps: tl.tensor, BM: tl.constexpr, BN: tl.constexpr, GROUP_M: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """This program's tile, the number of its split, and that split's first step and end."""
    rows, cols = tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN)
    splits, split = tl.num_programs(0) // (rows * cols), tl.program_id(0) // (rows * cols)
    row, col = grouped_order(tl.program_id(0) % (rows * cols), rows, cols, GROUP_M)
    each, rest = steps // splits, steps % splits
    begin = split * each + min(split, rest)
    return row, col, split, begin, begin + each + (split < rest)


@triton.jit
def partial_sums(partials: tl.tensor, c: Matrix, split: tl.tensor) -> Matrix:
    """They are matrices like C, one after another, with rows padded to a multiple of 4."""
    pitch = tl.cdiv(c.cols, 4) * 4
    return Matrix(partials + tl.cast(split, tl.int64) * c.rows * pitch, c.rows, pitch, pitch, 1)


@triton.jit
def gemm_split_k(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    partials: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    row, col, split, begin, end = own_split(c, tl.cdiv(depth(a, A_TRANSPOSED), BK), BM, BN, GROUP_M)
    top, left = row * BM, col * BN

    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(begin, end):
        a_slab = load_slab(a, top, step * BK, A_TRANSPOSED)
        acc = tl.dot(a_slab, load_slab(b, step * BK, left, B_TRANSPOSED), acc)
    rows, cols = top + tl.arange(0, BM), left + tl.arange(0, BN)
    store_tile(partial_sums(partials, c, split), rows, cols, acc)


@triton.jit
def own_piece(c: Matrix, BN: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The row and the columns that this program reduces."""
    pieces = tl.cdiv(c.cols, BN)
    return tl.program_id(0) // pieces, tl.program_id(0) % pieces * BN + tl.arange(0, BN)


@triton.jit
def add_splits(
    partials: tl.tensor, c: Matrix, row: tl.tensor, cols: tl.tensor, splits: tl.tensor
) -> tl.tensor:
    acc = tl.zeros(cols.shape, tl.float32)
    for first in range(0, splits, 8):
        for i in tl.static_range(8):  # in flight together
            part = partial_sums(partials, c, first + i)
            acc += load_at(part, row, tl.where(first + i < splits, 0, part.cols) + cols)
    return acc


@triton.jit(do_not_specialize=["splits"])
def add_partials(partials: tl.tensor, c: Matrix, splits: tl.tensor, BN: tl.constexpr) -> None:
    row, cols = own_piece(c, BN)
    store_at(c, row, cols, add_splits(partials, c, row, cols, splits))


def reduction(function: Any, plan: Plan, c: object, **constants: int) -> TritonCall:
    config = Config(bm=1, bn=256, warps=2, dependent_launch=plan.config.dependent_launch)
    arguments, blocks = (*plan.workspace, c, plan.config.splits), config.tile_count(plan.problem)
    return call(function, plan, *arguments, blocks=blocks, **config.constants() | constants)


def calls(plan: Plan) -> list[TritonCall]:
    c = Matrix.of(plan.problem.c)
    return [
        call(gemm_split_k, plan, *slab_descriptors(plan), c, *plan.workspace),
        reduction(add_partials, plan, c),
    ]


choose_config = split_to_fill(
    best_fit(
        Config(bm=128, bn=256, bk=64, warps=8, stages=4, group_m=16),
        Config(bm=128, bn=128, bk=64, warps=8, stages=6, group_m=16),
    ),
    most=32,
)

matmul = gemm_stage(
    gemm_split_k, needs.TMA_ANY_LAYOUT, choose_config, schedule=schedules.split_k, calls=calls
)

"""Split-K for few rows. Plain Triton has no distributed shared memory (DSMEM), so no cluster.

Limit:  with few rows, even the narrowest tiles leave SMs idle. But the whole product then takes a
        few microseconds, and split-K's second kernel adds one more.
Idea:   hide that kernel's start. The partial sums of the swapped tiles pass through the L2, to a
        reduction that PDL has already launched.
Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
"""

from dataclasses import replace

import triton
import triton.language as tl

from ..core.plan import Plan, needs, schedules
from ..core.select.heuristics import best_fit, fit_to_rows, split_to_fill
from ..include.dependent_launch import await_earlier_kernels
from ..include.matrix import Matrix, store_at, store_tile
from ..include.tma import depth, load_slab, slab_descriptors
from ..runtime import TritonCall, call, gemm_stage
from .s20_split_k import add_splits, own_piece, own_split, partial_sums, reduction
from .s22_swapped_operands import TALLEST


@triton.jit
def gemm_cluster_split_k(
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
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    row, col, split, begin, end = own_split(c, tl.cdiv(depth(a, A_TRANSPOSED), BK), BM, BN, GROUP_M)
    top, left = row * BM, col * BN
    await_earlier_kernels(DEPENDENT_LAUNCH)

    acc = tl.zeros((BN, BM), tl.float32)
    for step in range(begin, end):
        a_slab = load_slab(a, top, step * BK, A_TRANSPOSED)
        acc = tl.dot(load_slab(b, step * BK, left, B_TRANSPOSED).T, a_slab.T, acc)
    rows, cols = top + tl.arange(0, BM), left + tl.arange(0, BN)
    store_tile(partial_sums(partials, c, split), rows, cols, acc.T)


@triton.jit(do_not_specialize=["splits"])
def add_partials(
    partials: tl.tensor,
    c: Matrix,
    splits: tl.tensor,
    BN: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    row, cols = own_piece(c, BN)
    await_earlier_kernels(DEPENDENT_LAUNCH)
    store_at(c, row, cols, add_splits(partials, c, row, cols, splits))


def calls(plan: Plan) -> list[TritonCall]:
    c = Matrix.of(plan.problem.c)
    return [
        call(gemm_cluster_split_k, plan, *slab_descriptors(plan), c, *plan.workspace),
        reduction(add_partials, plan, c),
    ]


_LARGE = replace(TALLEST, dependent_launch=True)
choose_config = split_to_fill(
    fit_to_rows(best_fit(_LARGE, replace(_LARGE, bm=128, bn=64, warps=4))), most=8
)

matmul = gemm_stage(
    gemm_cluster_split_k,
    needs.TMA_ANY_LAYOUT,
    choose_config,
    schedule=schedules.split_k,
    calls=calls,
)

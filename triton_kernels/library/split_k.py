"""16-bit or TF32 on Hopper, where Gluon fails: split-K through a workspace, with PDL.

The reduction applies the epilogue. With swapped operands and a single split, there is none.
"""

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs, schedules
from ..core.problem import ceil_div
from ..core.select.candidates import plain_split_k, swapped_split_k
from ..core.select.model import CostModel
from ..gemm.s20_split_k import add_splits, own_split, partial_sums
from ..include.dependent_launch import await_earlier_kernels
from ..include.matrix import Matrix, store_tile
from ..include.tma import depth, load_slab, slab_descriptors
from ..runtime import TritonCall, call, triton_kernel
from .edge_tiles import corner_inside
from .epilogue import Epilogue, finish


@triton.jit
def gemm_split_k(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Epilogue,
    partials: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    SWAPPED: tl.constexpr,
    ALIGNED_OUTPUT: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    row, col, split, begin, end = own_split(c, tl.cdiv(depth(a, A_TRANSPOSED), BK), BM, BN, GROUP_M)
    top, left = corner_inside(row, col, c, BM, BN, A_TRANSPOSED)
    await_earlier_kernels(DEPENDENT_LAUNCH)

    acc = tl.zeros((BN, BM) if SWAPPED else (BM, BN), tl.float32)
    for step in range(begin, end):
        a_slab = load_slab(a, top, step * BK, A_TRANSPOSED)
        b_slab = load_slab(b, step * BK, left, B_TRANSPOSED)
        acc = tl.dot(b_slab.T, a_slab.T, acc) if SWAPPED else tl.dot(a_slab, b_slab, acc)

    rows, cols = top + tl.arange(0, BM), left + tl.arange(0, BN)
    if partials is None:
        finish(c, rows[:, None], cols[None, :], acc.T if SWAPPED else acc, ALIGNED_OUTPUT)
    else:
        store_tile(partial_sums(partials, c, split), rows, cols, acc.T if SWAPPED else acc)


@triton.jit(do_not_specialize=["splits"])
def add_partials(
    partials: tl.tensor,
    c: Epilogue,
    splits: tl.tensor,
    BN: tl.constexpr,
    ALIGNED_OUTPUT: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    """A thread adds four neighbours."""
    fours, in_a_row = tl.program_id(0) * BN + tl.arange(0, BN)[:, None], tl.cdiv(c.cols, 4)
    row, cols = fours // in_a_row, fours % in_a_row * 4 + tl.arange(0, 4)[None, :]
    await_earlier_kernels(DEPENDENT_LAUNCH)
    finish(c, row, cols, add_splits(partials, c, row, cols, splits), ALIGNED_OUTPUT)


def reduction(plan: Plan) -> TritonCall:
    """The second kernel of any split-K through a workspace."""
    (partials,), aligned = plan.workspace, plan.problem.c.is_whole_vectors
    config = Config(bm=1, bn=128, warps=4, dependent_launch=plan.config.dependent_launch)
    arguments = partials, Epilogue.of(plan), plan.config.splits
    blocks = ceil_div(plan.problem.m * partials.cols // 4, config.bn)
    return call(
        add_partials, plan, *arguments, blocks=blocks, ALIGNED_OUTPUT=aligned, **config.constants()
    )


def _calls(plan: Plan) -> list[TritonCall]:
    c, slabs = plan.problem.c, slab_descriptors(plan)
    if not plan.workspace:
        fused, aligned = Epilogue.of(plan), c.is_whole_vectors
        return [call(gemm_split_k, plan, *slabs, fused, None, ALIGNED_OUTPUT=aligned)]
    multiply = call(gemm_split_k, plan, *slabs, Matrix.of(c), *plan.workspace, ALIGNED_OUTPUT=False)
    return [multiply, reduction(plan)]


_NEEDS = needs.fusing(needs.TMA_ANY_LAYOUT)

SPLIT_K = triton_kernel(
    gemm_split_k,
    _NEEDS,
    CostModel("triton.split_k", plain_split_k),
    schedule=schedules.split_k,
    calls=_calls,
)
CLUSTER_SPLIT_K = triton_kernel(
    gemm_split_k,
    _NEEDS,
    CostModel("triton.cluster_split_k", swapped_split_k),
    schedule=schedules.split_k_if_split,
    calls=_calls,
    name="cluster_split_k",
)

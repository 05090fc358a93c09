"""A scheduler over groups: each group of A's rows has its own B, as in a mixture of experts.

Limit:  the groups' sizes differ, and only the GPU knows them. A batch would pad all to the largest,
        and a launch for each would have to wait until the host has read them.
Idea:   each program walks the offsets as it walks the tiles, and so finds each tile's group.
        A tile may read into the next group's rows, but stores only its own.
Inputs: as for the batched stage, with one A and one C, whose rows need no alignment. Rows past the
        last offset are multiplied by zeros.
"""

from dataclasses import replace

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs, schedules
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, store_tile
from ..include.tile_order import grouped_order
from ..include.tma import slab_descriptors
from ..runtime import triton_kernel
from .s32_batched import load_from_batch


@triton.jit
def gemm_grouped(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    offsets: tl.tensor,
    groups: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    index = tl.program_id(0)  # of the next tile, counted from this group's first
    first, cols = 0, tl.cdiv(c.cols, BN)
    for group in range(groups + 1):
        end = tl.load(offsets + group, mask=group < groups, other=c.rows)
        end = min(max(end, first), c.rows)
        rows = tl.cdiv(end - first, BM)
        while index < rows * cols:
            row, col = grouped_order(index, rows, cols, GROUP_M)
            top, left = first + row * BM, col * BN
            acc = tl.zeros((BM, BN), tl.float32)
            for k in range(0, a.shape[1], BK):
                acc = tl.dot(
                    a.load([top, k]), load_from_batch(b, group, k, left, B_TRANSPOSED), acc
                )
            own = Matrix(c.data, end, c.cols, c.row_stride, c.col_stride)
            store_tile(own, top + tl.arange(0, BM), left + tl.arange(0, BN), acc)
            index += tl.num_programs(0)
        index -= rows * cols
        first = end


def _arguments(plan: Plan) -> tuple[object, ...]:
    (a, b), problem = slab_descriptors(plan), plan.problem
    assert problem.groups is not None
    groups = problem.groups.offsets, problem.row_groups
    return a, replace(b, view="batch"), Matrix.of(problem.c), *groups


_choose_config = best_fit(Config(bm=128, bn=256, bk=64, warps=8, stages=4, group_m=16))

KERNEL = triton_kernel(
    gemm_grouped, needs.ROW_GROUPS, _choose_config, _arguments, schedules.on_every_sm
)

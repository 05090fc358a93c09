"""Promoting partial sums.

Limit:  in FP8, wgmma keeps only about 14 bits of a sum, and truncates. The error grows with K.
Idea:   let it sum one step from zero, and add that to fp32 accumulators on the CUDA cores, which
        `max_num_imprecise_acc` asks for. The second set of registers halves the tile.
Inputs: as for the stage before.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs, schedules
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order
from ..runtime import triton_kernel
from .s29_fp8_wgmma import arguments


@triton.jit
def gemm_promoted_sums(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    scale_a: Matrix,
    scale_b: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    for index in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(a.shape[1], BK)):
            a_slab, b_slab = a.load([top, step * BK]), b.load([left, step * BK]).T
            acc = tl.dot(a_slab, b_slab, acc, max_num_imprecise_acc=BK)
        acc *= tl.load(scale_a.data) * tl.load(scale_b.data)
        c.store([top, left], acc.to(c.dtype))


choose_config = best_fit(Config(bm=128, bn=128, bk=128, warps=8, stages=5, group_m=16))

KERNEL = triton_kernel(
    gemm_promoted_sums, needs.PROMOTED_FP8, choose_config, arguments, schedules.persistent
)

"""Block scales.

Limit:  one scale must fit the largest element of a whole matrix. A few outliers then push all the
        others towards zero, where FP8 has few bits left.
Idea:   give each 1 × 128 of A and each 128 × 128 of B a scale of its own. It holds for one step,
        whose sums are promoted anyway: that addition becomes a multiply-add.
Inputs: as for the stage before, with a matrix of scales for each operand.
"""

import triton
import triton.language as tl

from ..core.plan import needs, schedules
from ..include.matrix import Matrix, load_at
from ..include.tile_order import grouped_order
from ..runtime import triton_kernel
from .s29_fp8_wgmma import arguments
from .s30_promoted_sums import choose_config


@triton.jit
def gemm_block_scales(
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
    tl.static_assert(BK == 128 and BN == 128, "a slab of B must be one block")
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    for index in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(a.shape[1], BK)):
            a_slab, b_slab = a.load([top, step * BK]), b.load([left, step * BK]).T
            of_a, of_b = load_at(scale_a, top + tl.arange(0, BM), step), load_at(scale_b, step, col)
            acc += tl.dot(a_slab, b_slab) * (of_a * of_b)[:, None]
        c.store([top, left], acc.to(c.dtype))


KERNEL = triton_kernel(
    gemm_block_scales, needs.BLOCK_SCALED_FP8, choose_config, arguments, schedules.persistent
)

"""Tiles fitted to the waves.

Limit:  wave quantization. At 3072³, tiles of 256×128 make 2.2 waves on 132 SMs, and take as long as
        3. Stream-K fills the last wave, but pays for a fixup.
Idea:   the host tries many heights, and takes the one whose waves end soonest: 192 there, for 2.9
        waves of lower tiles. Triton's tensors have powers of two for sizes, so a tile has an upper
        and a lower part, such as 128 and 64 rows.
Inputs: as for the swapped kernel.
"""

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from ..core.plan import Plan
from ..core.plan.needs import TMA_LOADS, in_any_layout
from ..core.plan.schedules import persistent
from ..core.select.heuristics import SUMS_OF_TWO_POWERS, fit_to_waves
from ..include.matrix import Matrix, store_tile
from ..include.tile_order import grouped_order
from ..include.tma import Descriptor, Make, depth, load_slab, slab_descriptors
from ..runtime import gemm_stage
from .s22_swapped_operands import TALLEST


@triton.jit
def gemm_fitted_tiles(
    a_upper: tl.tensor_descriptor,
    a_lower: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    UPPER: tl.constexpr = a_upper.block_shape[A_TRANSPOSED]
    rows, cols = tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN)
    for index in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        upper = tl.zeros((BN, UPPER), tl.float32)
        if a_lower is not None:
            lower = tl.zeros((BN, BM - UPPER), tl.float32)
        for step in range(tl.cdiv(depth(a_upper, A_TRANSPOSED), BK)):
            k = step * BK
            b_slab = load_slab(b, k, left, B_TRANSPOSED).T
            upper = tl.dot(b_slab, load_slab(a_upper, top, k, A_TRANSPOSED).T, upper)
            if a_lower is not None:
                lower = tl.dot(b_slab, load_slab(a_lower, top + UPPER, k, A_TRANSPOSED).T, lower)
        store_tile(c, top + tl.arange(0, UPPER), left + tl.arange(0, BN), upper.T)
        if a_lower is not None:
            store_tile(c, top + tl.arange(UPPER, BM), left + tl.arange(0, BN), lower.T)


def parts_of_a(plan: Plan, make: Make = TensorDescriptor) -> list[Descriptor | None]:
    """The upper and the lower. There is no lower if BM is a power of two."""
    bm, bk = plan.config.bm, plan.config.bk
    upper = 1 << (bm.bit_length() - 1)
    return [
        Descriptor(plan.problem.a, (rows, bk), make) if rows else None
        for rows in (upper, bm - upper)
    ]


def arguments(plan: Plan) -> tuple[object, ...]:
    return *parts_of_a(plan), slab_descriptors(plan)[1], Matrix.of(plan.problem.c)


choose_config = fit_to_waves(TALLEST, SUMS_OF_TWO_POWERS)

matmul = gemm_stage(
    gemm_fitted_tiles, in_any_layout(TMA_LOADS), choose_config, arguments, schedule=persistent
)

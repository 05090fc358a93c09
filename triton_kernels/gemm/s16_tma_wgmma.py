"""TMA and wgmma.

Limit:  every thread computes addresses and masks for its own 16-byte copies, between multiplies.
Idea:   loads through a tensor descriptor become TMA copies of whole slabs, which mind the edges
        themselves. wgmma reads the slabs where they land. The compiler writes the ring and its
        mbarriers, which the CUDA twin spells out.
Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
"""

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, store_tile
from ..include.tile_order import grouped_order
from ..include.tma import depth, load_slab, slab_descriptors
from ..runtime import gemm_stage


@triton.jit
def gemm_tma_wgmma(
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
    row, col = grouped_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN), GROUP_M)
    top, left = row * BM, col * BN

    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, depth(a, A_TRANSPOSED), BK):
        a_slab = load_slab(a, top, k, A_TRANSPOSED)
        acc = tl.dot(a_slab, load_slab(b, k, left, B_TRANSPOSED), acc)
    store_tile(c, top + tl.arange(0, BM), left + tl.arange(0, BN), acc)


def arguments(plan: Plan) -> tuple[object, ...]:
    return *slab_descriptors(plan), Matrix.of(plan.problem.c)


choose_config = best_fit(Config(bm=256, bn=128, bk=64, warps=8, stages=4, group_m=8))

matmul = gemm_stage(gemm_tma_wgmma, needs.TMA_ANY_LAYOUT, choose_config, arguments)

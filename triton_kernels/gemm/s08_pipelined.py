"""A cp.async pipeline in Hilbert order.

Limit:  slabs pass through registers, which the accumulators need.
Idea:   `num_stages` has the compiler turn the plain loop's loads into cp.async copies to a ring of
        slots. Its barriers are always block-wide: neither Triton nor Gluon has partial ones.
Inputs: fp32, row-major, rows aligned to 16 bytes. sm_80 and later.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..include.tile_order import hilbert_order, row_major_order
from ..runtime import gemm_stage
from .s03_shared_tiling import dot_tile


@triton.jit
def gemm_pipelined(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    HILBERT: tl.constexpr,
) -> None:
    order: tl.constexpr = hilbert_order if HILBERT else row_major_order
    row, col = order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


choose_config = best_fit(
    Config(bm=64, bn=128, bk=32, warps=4, stages=3, hilbert=True),
    Config(bm=64, bn=64, bk=16, warps=4, stages=3, hilbert=True),
)

matmul = gemm_stage(gemm_pipelined, needs.FP32_CP_ASYNC, choose_config)

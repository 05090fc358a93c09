"""Swizzled (grouped) tile order, also called threadblock rasterization.

Limit:  in row-major order the programs that run together form a long, flat strip of C. Each such
        wave reads all of B, which comes from DRAM again once it outgrows the L2.
Idea:   walk bands of GROUP_M rows column by column. A wave is then nearly square, and touches far
        fewer rows of A and columns of B for the same work.
Inputs: as for the multistage kernel, whose loop this is.
"""

import triton
import triton.language as tl

from ..core.plan import needs
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order
from ..runtime import gemm_stage
from .s03_shared_tiling import dot_tile
from .s13_multistage import choose_config


@triton.jit
def gemm_swizzled_order(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
) -> None:
    row, col = grouped_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN), GROUP_M)
    dot_tile(a, b, c, row, col, BM, BN, BK)


matmul = gemm_stage(gemm_swizzled_order, needs.in_any_layout(needs.CP_ASYNC), choose_config)

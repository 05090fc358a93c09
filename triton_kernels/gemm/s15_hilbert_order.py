"""Hilbert tile order.

Limit:  a band's height suits one size of wave and of cache, and each band ends with a jump back to
        the first column.
Idea:   follow a Hilbert curve, on which any run of tiles is compact, whatever its length.
Inputs: as for the multistage kernel, whose loop this is. The grid of tiles can have any size.
"""

import triton
import triton.language as tl

from ..core.plan import needs
from ..include.matrix import Matrix
from ..include.tile_order import hilbert_order
from ..runtime import gemm_stage
from .s03_shared_tiling import dot_tile
from .s13_multistage import choose_config


@triton.jit
def gemm_hilbert_order(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = hilbert_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


matmul = gemm_stage(gemm_hilbert_order, needs.in_any_layout(needs.CP_ASYNC), choose_config)

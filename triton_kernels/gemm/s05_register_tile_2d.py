"""A 2-D register tile.

Limit:  a column of sums reuses B, but every multiply-add still loads its own element of A.
Idea:   with many elements for each thread, `tl.dot` gives it 4×4 blocks of them, and sums those as
        outer products. The loop is that of shared-memory tiling: the tile is the whole change.
Inputs: fp32, row-major.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage
from .s03_shared_tiling import dot_tile


@triton.jit
def gemm_register_tile_2d(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    tl.static_assert(BM >= 64 and BN >= 64, "the tile must have several elements for each thread")
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


choose_config = best_fit(Config(bm=64, bn=128, bk=32, warps=4), Config(64, 64, 16, warps=4))

matmul = gemm_stage(gemm_register_tile_2d, needs.FP32, choose_config)

"""The naive transpose.

Idea:   each thread moves single elements. A warp reads along a row, which is coalesced, and so
        writes down a column, which is not. Triton would turn a 2-D tile in shared memory by itself,
        so the tile is a flat vector here.
Inputs: 16- or 32-bit, row-major.
"""

import triton
import triton.language as tl

from ..core.plan import Config
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, load_at, store_at
from ..include.tile_order import row_major_order
from ..runtime import transpose_stage


@triton.jit
def transpose_naive(x: Matrix, out: Matrix, BM: tl.constexpr, BN: tl.constexpr) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(x.rows, BM), tl.cdiv(x.cols, BN))
    cols = col * BN + tl.arange(0, BN)
    for down in tl.static_range(BM):
        store_at(out, cols, row * BM + down, load_at(x, row * BM + down, cols))


transpose = transpose_stage(transpose_naive, best_fit(Config(bm=8, bn=128, warps=4)))

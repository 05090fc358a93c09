"""A tile in shared memory, in Gluon: plain Triton would swizzle and vectorize as well.

Limit:  a warp's writes go to 32 different rows, and each fills a fraction of a 32-byte sector.
Idea:   turn the tile in shared memory, so that both reads and writes run along rows.
Inputs: 16- or 32-bit, row-major.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config
from ..core.select.heuristics import best_fit
from ..include.layouts import coalesced, fetch, plain, put
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import transpose_stage


@gluon.jit
def transpose_tile(
    x: Matrix, out: Matrix, KEPT: gl.constexpr, BM: gl.constexpr, BN: gl.constexpr
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(x.rows, BM), gl.cdiv(x.cols, BN))
    top, left = row * BM, col * BN
    kept = gl.allocate_shared_memory(x.data.dtype.element_ty, [BM, BN], KEPT)
    kept.store(fetch(x, top, left, BM, BN, 1))
    put(out, left, top, kept.permute((1, 0)).load(coalesced(BN, BM, 1, gl.num_warps())))


@gluon.jit
def transpose_shared_tile(x: Matrix, out: Matrix, BM: gl.constexpr, BN: gl.constexpr) -> None:
    transpose_tile(x, out, plain(), BM, BN)


transpose = transpose_stage(transpose_shared_tile, best_fit(Config(bm=32, bn=32, warps=2)))

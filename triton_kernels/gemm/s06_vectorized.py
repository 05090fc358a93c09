"""Vector accesses, free of bank conflicts, in Gluon: plain Triton has no say in shared memory.

Limit:  plain Triton already moves 16 bytes at a time, but keeps A as it lies in global memory, so
        a thread must read four values of K for each of its rows at once.
Idea:   keep A transposed, so that a thread's rows for one k are vectors, and swizzle it, so that
        the transposing stores meet no bank twice.
Inputs: fp32, row-major. Vectors need row lengths and strides that are multiples of 16 elements.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.layouts import fetch, plain, put
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage
from .s04_register_tile_1d import add_product


@gluon.constexpr_function
def transposed_slab(bk: int, along: int = 0) -> gl.SwizzledSharedLayout:
    """A warp stores 128 / BK rows of every four columns at once: each four get their own banks."""
    order = [along, 1 - along]
    return gl.SwizzledSharedLayout(vec=128 // bk, per_phase=4, max_phase=bk // 4, order=order)


@gluon.jit
def gemm_vectorized(
    a: Matrix, b: Matrix, c: Matrix, BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN))
    top, left = row * BM, col * BN

    # The pattern repeats until it covers the tile, so the threads' 4×4 blocks interleave.
    ACC: gl.constexpr = gl.BlockedLayout([4, 4], [2, 16], [gl.num_warps(), 1], [1, 0])
    a_slab = gl.allocate_shared_memory(gl.float32, [BM, BK], transposed_slab(BK))
    b_slab = gl.allocate_shared_memory(gl.float32, [BK, BN], plain())

    acc = gl.zeros((BM, BN), gl.float32, ACC)
    for k in range(0, a.cols, BK):
        a_fetched, b_fetched = fetch(a, top, k, BM, BK, 4), fetch(b, k, left, BK, BN, 4)
        a_slab.store(a_fetched)
        b_slab.store(b_fetched)
        acc = add_product(acc, a_slab, b_slab)
    put(c, top, left, acc)


choose_config = best_fit(Config(bm=64, bn=128, bk=16, warps=4), Config(64, 64, 16, warps=4))

matmul = gemm_stage(gemm_vectorized, needs.FP32, choose_config)

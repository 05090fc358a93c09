"""Warp tiles and double buffering, in Gluon: plain Triton would pipeline with cp.async instead.

Limit:  the block does nothing while a slab is on its way, and a warp's threads lie in a long, flat
        strip of the tile, which needs more of shared memory's bandwidth than a square.
Idea:   give each warp a compact part of the tile. Fetch the next slabs before multiplying these,
        and put them in a second buffer afterwards.
Inputs: fp32, row-major. Vectors need row lengths and strides that are multiples of 16 elements.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..common.config import Config, best_fit
from ..common.needs import FP32
from ..launch import TritonGemm
from ..layouts import fetch, plain, put
from ..matrix import Matrix
from ..tile_order import row_major_order
from .s04_register_tile_1d import add_product
from .s06_vectorized import transposed_slab


@gluon.jit
def gemm_warp_tiled(
    a: Matrix, b: Matrix, c: Matrix, BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN))
    top, left = row * BM, col * BN

    SUMS: gl.constexpr = gl.BlockedLayout([4, 4], [4, 8], [gl.num_warps() // 2, 2], [1, 0])
    a_slabs = gl.allocate_shared_memory(gl.float32, [2, BM, BK], transposed_slab(BK))
    b_slabs = gl.allocate_shared_memory(gl.float32, [2, BK, BN], plain())

    a_slabs.index(0).store(fetch(a, top, 0, BM, BK, 4))
    b_slabs.index(0).store(fetch(b, 0, left, BK, BN, 4))
    acc = gl.zeros((BM, BN), gl.float32, SUMS)
    for step in range(gl.cdiv(a.cols, BK)):
        k, now = (step + 1) * BK, step % 2
        a_fetched, b_fetched = fetch(a, top, k, BM, BK, 4), fetch(b, k, left, BK, BN, 4)
        acc = add_product(acc, a_slabs.index(now), b_slabs.index(now))
        a_slabs.index(1 - now).store(a_fetched)
        b_slabs.index(1 - now).store(b_fetched)
    put(c, top, left, acc)


choose_config = best_fit(
    Config(bm=128, bn=256, bk=16, warps=8, stages=2), Config(64, 64, 16, warps=4, stages=2)
)

matmul = TritonGemm(FP32, choose_config, gemm_warp_tiled)

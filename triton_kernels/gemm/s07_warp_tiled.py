"""Warp tiles and double buffering, in Gluon: plain Triton would pipeline with cp.async instead.

Limit:  the block does nothing while a slab is on its way, and a warp's threads lie in a long, flat
        strip of the tile, which needs more of shared memory's bandwidth than a square.
Idea:   give each warp a compact part of the tile. Fetch the next slabs before multiplying these,
        and put them in a second buffer afterwards.
Inputs: fp32, A and B row-major or transposed. Vectors need row lengths and strides that are
        multiples of 16 elements.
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
from .s06_vectorized import transposed_slab


@gluon.jit
def main_loop(
    a: Matrix,
    b: Matrix,
    top: gl.tensor,
    left: gl.tensor,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    A_TRANSPOSED: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> gl.tensor:
    # A K-major operand is transposed on its way to shared memory.
    A_SLAB: gl.constexpr = plain(0) if A_TRANSPOSED else transposed_slab(BK, 0)
    B_SLAB: gl.constexpr = transposed_slab(BK, 1) if B_TRANSPOSED else plain(1)
    ACC: gl.constexpr = gl.BlockedLayout([4, 4], [4, 8], [gl.num_warps() // 2, 2], [1, 0])
    a_slabs = gl.allocate_shared_memory(gl.float32, [2, BM, BK], A_SLAB)
    b_slabs = gl.allocate_shared_memory(gl.float32, [2, BK, BN], B_SLAB)

    a_slabs.index(0).store(fetch(a, top, 0, BM, BK, 4, 1 - A_TRANSPOSED))
    b_slabs.index(0).store(fetch(b, 0, left, BK, BN, 4, 1 - B_TRANSPOSED))
    acc = gl.zeros((BM, BN), gl.float32, ACC)
    for step in range(gl.cdiv(a.cols, BK)):
        k, now = (step + 1) * BK, step % 2
        a_fetched = fetch(a, top, k, BM, BK, 4, 1 - A_TRANSPOSED)
        b_fetched = fetch(b, k, left, BK, BN, 4, 1 - B_TRANSPOSED)
        acc = add_product(acc, a_slabs.index(now), b_slabs.index(now))
        a_slabs.index(1 - now).store(a_fetched)
        b_slabs.index(1 - now).store(b_fetched)
    return acc


@gluon.jit
def gemm_warp_tiled(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    A_TRANSPOSED: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN))
    top, left = row * BM, col * BN
    put(c, top, left, main_loop(a, b, top, left, BM, BN, BK, A_TRANSPOSED, B_TRANSPOSED))


choose_config = best_fit(
    Config(bm=128, bn=256, bk=16, warps=8, stages=2), Config(64, 64, 16, warps=4, stages=2)
)

matmul = gemm_stage(gemm_warp_tiled, needs.in_any_layout(needs.FP32), choose_config)

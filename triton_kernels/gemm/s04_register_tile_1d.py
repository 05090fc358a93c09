"""A 1-D register tile, in Gluon: plain Triton picks a thread's tile itself, and picks a square.

Limit:  every multiply-add still costs two loads, now from shared memory.
Idea:   a thread sums TM elements of one column. It loads an element of B once, keeps it in a
        register, and uses it TM times.
Inputs: fp32, row-major.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.layouts import fetch, plain, put
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage


@gluon.jit
def add_product(
    acc: gl.tensor, a_slab: gl.shared_memory_descriptor, b_slab: gl.shared_memory_descriptor
) -> gl.tensor:
    a_factors = a_slab.load(gl.DotOperandLayout(0, acc.type.layout, 0))
    return gl.dot_fma(a_factors, b_slab.load(gl.DotOperandLayout(1, acc.type.layout, 0)), acc)


@gluon.jit
def gemm_register_tile_1d(
    a: Matrix, b: Matrix, c: Matrix, BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN))
    top, left = row * BM, col * BN

    # Elements for each thread, threads for each warp, and warps for the block.
    TM: gl.constexpr = BM * BN // (32 * gl.num_warps())
    ACC: gl.constexpr = gl.BlockedLayout([TM, 1], [1, 32], [BM // TM, BN // 32], [1, 0])
    a_slab = gl.allocate_shared_memory(gl.float32, [BM, BK], plain())
    b_slab = gl.allocate_shared_memory(gl.float32, [BK, BN], plain())

    acc = gl.zeros((BM, BN), gl.float32, ACC)
    for k in range(0, a.cols, BK):
        a_fetched, b_fetched = fetch(a, top, k, BM, BK, 1), fetch(b, k, left, BK, BN, 1)
        a_slab.store(a_fetched)  # the compiler adds the barriers
        b_slab.store(b_fetched)
        acc = add_product(acc, a_slab, b_slab)
    put(c, top, left, acc)


matmul = gemm_stage(
    gemm_register_tile_1d, needs.FP32, best_fit(Config(bm=64, bn=64, bk=16, warps=8))
)

"""Large tiles, double-buffered, in Gluon: plain Triton would pipeline with cp.async instead.

Limit:  a program's tensor cores idle while its slabs are on their way. Only other programs on the
        SM fill that gap, so tiles must stay small, and small tiles fetch more for the same work.
Idea:   fetch the next slabs before multiplying these, and put them in a second buffer afterwards.
        One program with a large tile can then keep an SM busy by itself.
Inputs: fp16 or bf16, B row-major or transposed. sm_80 and later.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config, needs
from ..core.problem import Device, Problem
from ..core.select.heuristics import best_fit
from ..include.layouts import fetch, put_in_vectors
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage
from .s10_mma_sync import add_product, zero_accumulators
from .s11_swizzled_shared import swizzled


@gluon.jit
def _allocate(
    a: Matrix, BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr, B_ALONG: gl.constexpr
) -> tuple[gl.shared_memory_descriptor, gl.shared_memory_descriptor]:
    dtype: gl.constexpr = a.data.dtype.element_ty
    a_slab = gl.allocate_shared_memory(dtype, [BM, BK], swizzled(BM, BK))
    return a_slab, gl.allocate_shared_memory(dtype, [BK, BN], swizzled(BK, BN, B_ALONG))


@gluon.jit
def gemm_double_buffered(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN))
    top, left = row * BM, col * BN
    B_ALONG: gl.constexpr = 1 - B_TRANSPOSED
    # Two allocations, taken in turn by an unrolled loop. Only then does the compiler see that a
    # step reads one and writes the other, and that one barrier is enough.
    buffers = _allocate(a, BM, BN, BK, B_ALONG), _allocate(a, BM, BN, BK, B_ALONG)

    buffers[0][0].store(fetch(a, top, 0, BM, BK, 8))
    buffers[0][1].store(fetch(b, 0, left, BK, BN, 8, B_ALONG))
    acc = zero_accumulators(BM, BN)
    for k in range(0, a.cols, 2 * BK):
        for now in gl.static_range(2):
            a_fetched = fetch(a, top, k + (now + 1) * BK, BM, BK, 8)
            b_fetched = fetch(b, k + (now + 1) * BK, left, BK, BN, 8, B_ALONG)
            acc = add_product(acc, *buffers[now])
            buffers[1 - now][0].store(a_fetched)
            buffers[1 - now][1].store(b_fetched)
    put_in_vectors(c, top, left, acc)


def choose_config(problem: Problem, device: Device) -> Config:
    bk = 64 if problem.b.transposed else 32  # a row-major B's addresses take more registers
    large = Config(bm=128, bn=256, bk=bk, warps=8, stages=2)
    return best_fit(large, Config(64, 64, 32, warps=2, stages=2))(problem, device)


matmul = gemm_stage(gemm_double_buffered, needs.GLUON_MMA, choose_config)

"""mma.sync and ldmatrix, in Gluon: on Hopper, plain Triton would emit wgmma.

Limit:  `tl.dot` hides the instruction and its layouts, so none of what follows could be seen.
Idea:   name mma.sync's layout for the accumulators. Loading a slab in the matching operand layout
        is then ldmatrix. Shared memory holds plain rows.
Inputs: fp16 or bf16, B row-major or transposed. sm_80 and later.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import mma_v2

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.layouts import fetch, plain, put_in_vectors
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage


@gluon.jit
def zero_accumulators(BM: gl.constexpr, BN: gl.constexpr) -> gl.tensor:
    """Each warp owns 64 rows, in 16×8 fragments."""
    WARPS: gl.constexpr = [BM // 64, gl.num_warps() // (BM // 64)]
    return gl.zeros((BM, BN), gl.float32, gl.NVMMADistributedLayout([2, 0], WARPS, [16, 8]))


@gluon.jit
def add_product(
    acc: gl.tensor, a_slab: gl.shared_memory_descriptor, b_slab: gl.shared_memory_descriptor
) -> gl.tensor:
    # In slices of K, because the fragments of whole slabs would not fit in the registers.
    BK: gl.constexpr = a_slab.shape[1]
    for k in gl.static_range(0, BK, 16):
        a_fragments = a_slab.slice(k, 16, dim=1).load(gl.DotOperandLayout(0, acc.type.layout, 2))
        b_fragments = b_slab.slice(k, 16, dim=0).load(gl.DotOperandLayout(1, acc.type.layout, 2))
        acc = mma_v2(a_fragments, b_fragments, acc)
    return acc


@gluon.jit
def mma_sync_tile(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    A_SLAB: gl.constexpr,
    B_SLAB: gl.constexpr,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN))
    top, left = row * BM, col * BN
    a_slab = gl.allocate_shared_memory(a.data.dtype.element_ty, [BM, BK], A_SLAB)
    b_slab = gl.allocate_shared_memory(b.data.dtype.element_ty, [BK, BN], B_SLAB)

    acc = zero_accumulators(BM, BN)
    for k in range(0, a.cols, BK):
        a_fetched = fetch(a, top, k, BM, BK, 8)
        b_fetched = fetch(b, k, left, BK, BN, 8, B_SLAB.order[0])
        a_slab.store(a_fetched)
        b_slab.store(b_fetched)
        acc = add_product(acc, a_slab, b_slab)
    put_in_vectors(c, top, left, acc)


@gluon.jit
def gemm_mma_sync(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    mma_sync_tile(a, b, c, plain(), plain(1 - B_TRANSPOSED), BM, BN, BK)


choose_config = best_fit(Config(bm=128, bn=128, bk=32, warps=4), Config(64, 64, 32, warps=2))

matmul = gemm_stage(gemm_mma_sync, needs.GLUON_MMA, choose_config)

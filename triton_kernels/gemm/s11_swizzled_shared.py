"""XOR-swizzled shared memory, in Gluon: plain Triton always swizzles.

Limit:  ldmatrix reads the same 16 bytes of 8 rows at once. In plain rows those share their banks,
        and are served one after another.
Idea:   XOR each 16-byte chunk's position with its row number. The 8 chunks then cover all the
        banks, with no padding.
Inputs: as for the mma.sync kernel, whose loop this is.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..runtime import gemm_stage
from .s10_mma_sync import mma_sync_tile


@gluon.constexpr_function
def swizzled(rows: int, cols: int, along: int = 1) -> gl.SwizzledSharedLayout:
    """Two 64-byte lines share one pass over the banks, and so one key."""
    lines_per_key = max(1, 64 // (cols if along else rows))
    return gl.SwizzledSharedLayout(8, lines_per_key, 8 // lines_per_key, [along, 1 - along])


@gluon.jit
def gemm_swizzled_shared(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    mma_sync_tile(a, b, c, swizzled(BM, BK), swizzled(BK, BN, 1 - B_TRANSPOSED), BM, BN, BK)


choose_config = best_fit(Config(bm=128, bn=128, bk=64, warps=4), Config(64, 64, 32, warps=2))

matmul = gemm_stage(gemm_swizzled_shared, needs.GLUON_MMA, choose_config)

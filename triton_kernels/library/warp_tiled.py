"""fp32: the warp-tiled stage's main loop, with the fused epilogue.

Only Gluon can transpose a slab on its way to shared memory. The plain kernels get a copy.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..gemm.s07_warp_tiled import main_loop
from ..include.layouts import positions
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import triton_kernel
from .epilogue import Epilogue, finish, fused_matrices


@gluon.jit
def gemm_warp_tiled(a: Matrix, b: Matrix, c: Epilogue, C: gl.constexpr) -> None:
    row, col = row_major_order(gl.program_id(0), gl.cdiv(c.rows, C.BM), gl.cdiv(c.cols, C.BN))
    top, left = row * C.BM, col * C.BN
    acc = main_loop(a, b, top, left, C.BM, C.BN, C.BK, C.A_TRANSPOSED, C.B_TRANSPOSED)
    finish(c, *positions(top, left, acc), acc)


_choose_config = best_fit(
    Config(bm=128, bn=256, bk=16, warps=8, stages=2), Config(64, 64, 16, warps=4, stages=2)
)

WARP_TILED = triton_kernel(
    gemm_warp_tiled, needs.fusing(needs.in_any_layout(needs.FP32)), _choose_config, fused_matrices
)

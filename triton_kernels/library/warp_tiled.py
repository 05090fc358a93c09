"""fp32: the warp-tiled stage's main loop, with the fused epilogue.

Only Gluon can transpose a slab on its way to shared memory. The plain kernels get a copy.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config, needs
from ..core.plan.batches import Batch
from ..core.select.heuristics import best_fit
from ..gemm.s07_warp_tiled import main_loop
from ..include.layouts import positions
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import triton_kernel
from .batch import batches_of_matrices, enter_product, finish_product
from .epilogue import Epilogue


@gluon.jit
def gemm_warp_tiled(
    all_a: Matrix, all_b: Matrix, all_c: Epilogue, batch: Batch, C: gl.constexpr
) -> None:
    a, b, c, index = enter_product(all_a, all_b, all_c, batch, C)
    if C.IS_BATCH and index < 0:
        return
    row, col = row_major_order(index, gl.cdiv(c.rows, C.BM), gl.cdiv(c.cols, C.BN))
    top, left = row * C.BM, col * C.BN
    acc = main_loop(a, b, top, left, C.BM, C.BN, C.BK, C.A_TRANSPOSED, C.B_TRANSPOSED)
    finish_product(all_c, c, *positions(top, left, acc), acc, C)


_choose_config = best_fit(
    Config(bm=128, bn=256, bk=16, warps=8, stages=2), Config(64, 64, 16, warps=4, stages=2)
)
_NEEDS = needs.batching(needs.fusing(needs.in_any_layout(needs.FP32)))

WARP_TILED = triton_kernel(gemm_warp_tiled, _NEEDS, _choose_config, batches_of_matrices)

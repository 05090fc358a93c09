"""Batches and groups off Hopper, or in fp32 without Gluon: the plain `tl.dot` main loop."""

from dataclasses import replace

import triton
import triton.language as tl

from ..core.plan import Config, Kernel, needs
from ..core.plan.batches import Batch
from ..core.select.heuristics import best_fit
from ..gemm.s03_shared_tiling import main_loop
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order, hilbert_order, row_major_order
from ..runtime import triton_kernel
from .batch import batches_of_matrices, enter_product, finish_product
from .epilogue import Epilogue


@triton.jit
def gemm_tiled(
    all_a: Matrix, all_b: Matrix, all_c: Epilogue, batch: Batch, C: tl.constexpr
) -> None:
    a, b, c, index = enter_product(all_a, all_b, all_c, batch, C)
    if C.IS_BATCH and index < 0:
        return
    down, across = tl.cdiv(c.rows, C.BM), tl.cdiv(c.cols, C.BN)
    if C.GROUP_M > 1:
        row, col = grouped_order(index, down, across, C.GROUP_M)
    else:
        order: tl.constexpr = hilbert_order if C.HILBERT else row_major_order
        row, col = order(index, down, across)
    rows, cols = row * C.BM + tl.arange(0, C.BM), col * C.BN + tl.arange(0, C.BN)
    acc = main_loop(a, b, rows, cols, C.BK)
    finish_product(all_c, c, rows[:, None], cols[None, :], acc, C)


def _tiled(name: str, layouts: needs.Needs, *configs: Config) -> Kernel:
    layouts = needs.batching(needs.fusing(layouts))
    return triton_kernel(gemm_tiled, layouts, best_fit(*configs), batches_of_matrices, name=name)


_HALVES = Config(bm=256, bn=128, bk=64, warps=8, stages=3, group_m=8)
_FP32 = Config(bm=64, bn=128, bk=32, warps=4), Config(bm=64, bn=64, bk=16, warps=4)

SWIZZLED_ORDER = _tiled(
    "swizzled_order",
    needs.in_any_layout(needs.CP_ASYNC),
    _HALVES,
    replace(_HALVES, bm=128, bk=32, warps=4),
)
WMMA = _tiled(
    "wmma", needs.TENSOR_CORES, Config(64, 64, 16, warps=4)
)  # for the CUDA cores of sm_75
PIPELINED = _tiled(
    "pipelined", needs.FP32_CP_ASYNC, *(replace(x, stages=3, hilbert=True) for x in _FP32)
)
REGISTER_TILE_2D = _tiled("register_tile_2d", needs.FP32, *_FP32)

"""Coalesced access.

Limit:  a warp's 32 threads read 32 different rows of A, so each load fetches 32 sectors of 32
        bytes, and uses 4 bytes of each.
Idea:   neighbouring threads take neighbouring columns. The warp then reads one element of A, and
        128 contiguous bytes of B.
Inputs: fp32, row-major.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, store_at
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage


@triton.jit
def gemm_coalesced(a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    thread = tl.arange(0, BM * BN)
    rows, cols = row * BM + thread // BN, col * BN + thread % BN

    # Threads past the edge repeat its work, so the loads need no masks.
    a_row = a.data + tl.minimum(rows, c.rows - 1).to(tl.int64) * a.row_stride
    b_element = b.data + tl.minimum(cols, c.cols - 1)
    acc = tl.zeros((BM * BN,), tl.float32)
    for k in tl.range(a.cols, loop_unroll_factor=16):
        acc += tl.load(a_row + k) * tl.load(b_element)
        b_element += b.row_stride
    store_at(c, rows, cols, acc)


matmul = gemm_stage(gemm_coalesced, needs.FP32, best_fit(Config(bm=16, bn=32, warps=16)))

"""Shared-memory tiling.

Limit:  when each thread fetches its own operands, every multiply-add costs two global loads.
Idea:   `tl.dot` puts a slab of A and one of B in shared memory, where the whole block reuses them.
        With as many threads as the tile has elements, each thread sums one, as in the CUDA twin.
Inputs: fp32, row-major.
"""

import triton
import triton.language as tl

from ..common.config import Config, best_fit
from ..common.needs import FP32
from ..fusion import Output, store_result
from ..launch import TritonGemm
from ..matrix import Matrix, load_tile
from ..tile_order import row_major_order


@triton.jit
def dot_tile(
    a: Matrix,
    b: Matrix,
    c: Output,
    row: tl.tensor,
    col: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    rows, cols = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)

    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, a.cols, BK):
        ks = k + tl.arange(0, BK)
        # Without "ieee", tl.dot rounds fp32 to TF32 and uses the tensor cores.
        acc = tl.dot(load_tile(a, rows, ks), load_tile(b, ks, cols), acc, input_precision="ieee")
    store_result(c, rows[:, None], cols[None, :], acc)


@triton.jit
def gemm_shared_tiling(
    a: Matrix, b: Matrix, c: Output, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


matmul = TritonGemm(FP32, best_fit(Config(bm=32, bn=32, bk=128, warps=32)), gemm_shared_tiling)

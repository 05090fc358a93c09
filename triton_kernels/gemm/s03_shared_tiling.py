"""Shared-memory tiling.

Limit:  when each thread fetches its own operands, every multiply-add costs two global loads.
Idea:   `tl.dot` puts a slab of A and one of B in shared memory, where the whole block reuses them.
        With as many threads as the tile has elements, each thread sums one, as in the CUDA twin.
Inputs: fp32, row-major.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, load_tile, store_tile
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage


@triton.jit
def main_loop(
    a: Matrix, b: Matrix, rows: tl.tensor, cols: tl.tensor, BK: tl.constexpr
) -> tl.tensor:
    acc = tl.zeros((rows.shape[0], cols.shape[0]), tl.float32)
    for k in range(0, a.cols, BK):
        ks = k + tl.arange(0, BK)
        # Without "ieee", tl.dot rounds fp32 to TF32 and uses the tensor cores.
        acc = tl.dot(load_tile(a, rows, ks), load_tile(b, ks, cols), acc, input_precision="ieee")
    return acc


@triton.jit
def dot_tile(
    a: Matrix,
    b: Matrix,
    c: Matrix,
    row: tl.tensor,
    col: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    rows, cols = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    store_tile(c, rows, cols, main_loop(a, b, rows, cols, BK))


@triton.jit
def gemm_shared_tiling(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


matmul = gemm_stage(
    gemm_shared_tiling, needs.FP32, best_fit(Config(bm=32, bn=32, bk=128, warps=32))
)

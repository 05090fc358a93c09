"""Tensor cores through the portable interface.

Limit:  a CUDA core does one multiply-add per instruction and lane.
Idea:   Triton has no WMMA. Its own portable interface is `tl.dot` on 16-bit inputs, for which the
        compiler picks the instruction, wgmma on Hopper, and swizzles shared memory as well.
Inputs: fp16, or bf16 on sm_80 and later. B row-major or transposed.
"""

import triton
import triton.language as tl

from ..common.config import Config, best_fit
from ..common.needs import TENSOR_CORES
from ..launch import TritonGemm
from ..matrix import Matrix, load_tile, store_tile
from ..tile_order import row_major_order


@triton.jit
def tensor_core_tile(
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
    acc = tl.zeros((BM, BN), tl.float32)
    for k in range(0, a.cols, BK):
        ks = k + tl.arange(0, BK)
        acc = tl.dot(load_tile(a, rows, ks), load_tile(b, ks, cols), acc)
    store_tile(c, rows, cols, acc)


@triton.jit
def gemm_wmma(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    tensor_core_tile(a, b, c, row, col, BM, BN, BK)


choose_config = best_fit(Config(bm=128, bn=128, bk=64, warps=4), Config(64, 64, 32, warps=4))

matmul = TritonGemm(TENSOR_CORES, choose_config, gemm_wmma)

"""Multistage cp.async pipeline.

Limit:  with two buffers, a load has one step's time to arrive, and global memory takes longer.
Idea:   `num_stages` has the compiler turn the loop's loads into cp.async copies to a ring of slots
        in shared memory, which run that many steps ahead. The source stays a plain loop.
Inputs: fp16 or bf16, rows aligned to 16 bytes, B row-major or transposed. sm_80 and later.
        Triton emits cp.async only where row lengths and strides are multiples of 16 elements.
"""

import triton
import triton.language as tl

from ..common.config import Config
from ..common.device import Device
from ..common.needs import CP_ASYNC
from ..common.problem import Problem
from ..launch import TritonGemm
from ..matrix import Matrix, load_tile, store_tile
from ..tile_order import row_major_order


@triton.jit
def multistage_tile(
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
def gemm_multistage(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    multistage_tile(a, b, c, row, col, BM, BN, BK)


def choose_config(problem: Problem, device: Device) -> Config:
    large = Config(bm=256, bn=128, bk=64, warps=8, stages=3, group_m=8)
    if large.pipeline_bytes(problem.dtype) <= device.shared_bytes:
        return large
    return Config(bm=128, bn=128, bk=32, warps=4, stages=3, group_m=8)


matmul = TritonGemm(CP_ASYNC, choose_config, gemm_multistage)

"""Vector accesses.

Limit:  at 2 or 4 bytes an instruction, too few bytes are in flight to keep DRAM busy.
Idea:   leave it to the compiler. For a plain 2-D tile it reads and writes 16 bytes at a time, and
        turns the tile in swizzled shared memory. Programs go along the rows of the result, because
        DRAM minds scattered writes most.
        `transpose` runs this kernel, so it also uses PDL, as the GEMM stage of that name explains.
Inputs: 16- or 32-bit, row-major. Vectors need row lengths and strides that are multiples of 16
        elements.
"""

import triton
import triton.language as tl

from ..core.plan import Config
from ..core.problem import Device, Problem
from ..include.dependent_launch import await_earlier_kernels
from ..include.matrix import Matrix, load_tile, store_tile
from ..include.tile_order import row_major_order
from ..runtime import transpose_stage


@triton.jit
def transpose_vectorized(
    x: Matrix, out: Matrix, BM: tl.constexpr, BN: tl.constexpr, DEPENDENT_LAUNCH: tl.constexpr
) -> None:
    col, row = row_major_order(tl.program_id(0), tl.cdiv(x.cols, BN), tl.cdiv(x.rows, BM))
    rows, cols = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    await_earlier_kernels(DEPENDENT_LAUNCH)
    store_tile(out, cols, rows, load_tile(x, rows, cols).T)


def choose_config(problem: Problem, device: Device) -> Config:
    return Config(bm=128, bn=256 // problem.itemsize, warps=8, dependent_launch=True)


transpose = transpose_stage(transpose_vectorized, choose_config)

"""Tensor cores through the portable interface.

Limit:  a CUDA core does one multiply-add per instruction and lane.
Idea:   Triton has no WMMA. Its own portable interface is `tl.dot` on 16-bit inputs, for which the
        compiler picks the instruction, wgmma on Hopper, and swizzles shared memory as well.
        The loop is that of shared-memory tiling: the type is the whole change.
Inputs: fp16, or bf16 on sm_80 and later. B row-major or transposed.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.problem import Device, Problem
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage
from .s03_shared_tiling import dot_tile


@triton.jit
def gemm_wmma(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


def choose_config(problem: Problem, device: Device) -> Config:
    if device.capability < 80:  # it gets the CUDA cores, with a whole step's operands in registers
        return Config(bm=64, bn=64, bk=16, warps=4)
    return best_fit(Config(128, 128, 64, warps=4), Config(64, 64, 32, warps=4))(problem, device)


matmul = gemm_stage(gemm_wmma, needs.TENSOR_CORES, choose_config)

"""wgmma in FP8: C = (scale_a A) (scale_b B).

Limit:  the tensor cores are nearly always busy, and they take 32 bytes of K at a time.
Idea:   with one byte for an element, the same slabs and the same instructions go twice as deep.
        e4m3 reaches only to 448, so each matrix has a scale, which the epilogue applies.
Inputs: e4m3, A row-major and B transposed: wgmma transposes only 16-bit operands. Rows of A, B and
        C aligned to 16 bytes, and those of C a multiple of 16 bytes long. sm_90a.
"""

from dataclasses import replace

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs, schedules
from ..core.problem import Device, Problem
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order
from ..runtime import triton_kernel
from .s18_persistent import arguments as descriptors
from .s18_persistent import choose_config as in_16_bits


@triton.jit
def gemm_fp8_wgmma(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    scale_a: Matrix,
    scale_b: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    for index in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(a.shape[1], BK)):
            a_slab, b_slab = a.load([top, step * BK]), b.load([left, step * BK]).T
            acc = tl.dot(a_slab, b_slab, acc)
        acc *= tl.load(scale_a.data) * tl.load(scale_b.data)
        c.store([top, left], acc.to(c.dtype))


def arguments(plan: Plan) -> tuple[object, ...]:
    return *descriptors(plan), *map(Matrix.of, plan.problem.epilogue.operands.values())


def choose_config(problem: Problem, device: Device) -> Config:
    return replace(in_16_bits(problem, device), bk=128)


KERNEL = triton_kernel(
    gemm_fp8_wgmma, needs.FAST_FP8, choose_config, arguments, schedules.persistent
)

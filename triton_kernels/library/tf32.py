"""`precision="tf32"` off Hopper, and where making both operands K-major for the TMA would not pay:
the swizzled-order stage, with fp32 slabs that are rounded to TF32.

Inputs: fp32, rows aligned to 16 bytes, A and B row-major or transposed. sm_80 and later.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.plan.batches import Batch
from ..core.problem import Device, Problem
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, load_tile
from ..include.tile_order import grouped_order
from ..runtime import triton_kernel
from .batch import batches_of_matrices, enter_product, finish_product
from .epilogue import Epilogue


@triton.jit
def _rounded(x: tl.tensor) -> tl.tensor:
    """By themselves the tensor cores would truncate, which shrinks every product."""
    return tl.inline_asm_elementwise("cvt.rna.tf32.f32 $0, $1;", "=r,r", [x], tl.float32, True, 1)


@triton.jit
def gemm_tf32(all_a: Matrix, all_b: Matrix, all_c: Epilogue, batch: Batch, C: tl.constexpr) -> None:
    a, b, c, index = enter_product(all_a, all_b, all_c, batch, C)
    if C.IS_BATCH and index < 0:
        return
    row, col = grouped_order(index, tl.cdiv(c.rows, C.BM), tl.cdiv(c.cols, C.BN), C.GROUP_M)
    rows, cols = row * C.BM + tl.arange(0, C.BM), col * C.BN + tl.arange(0, C.BN)

    # For 32-bit operands, wgmma needs the second K-major, but takes the first from registers.
    # Where only A is K-major, compute the transposed tile, in which A comes second.
    SWAPPED: tl.constexpr = not (C.A_TRANSPOSED or C.B_TRANSPOSED)
    acc = tl.zeros((C.BN, C.BM) if SWAPPED else (C.BM, C.BN), tl.float32)
    for k in range(0, a.cols, C.BK):
        ks = k + tl.arange(0, C.BK)
        if SWAPPED:
            first, second = load_tile(_flipped(b), cols, ks), load_tile(_flipped(a), ks, rows)
        elif C.B_TRANSPOSED:
            first, second = load_tile(a, rows, ks), load_tile(b, ks, cols)
        else:
            first, second = load_tile(a, rows, ks), _load_in_fours(b, k, cols, C.BK)
        acc = tl.dot(_rounded(first), _rounded(second), acc, input_precision="tf32")
    finish_product(all_c, c, rows[:, None], cols[None, :], acc.T if SWAPPED else acc, C)


@triton.jit
def _flipped(x: Matrix) -> Matrix:
    return Matrix(x.data, x.cols, x.rows, x.col_stride, x.row_stride)


@triton.jit
def _load_in_fours(b: Matrix, k: tl.tensor, cols: tl.tensor, BK: tl.constexpr) -> tl.tensor:
    """A slab of which each thread holds four rows, and so can store them as a K-major vector."""
    ks = k + 4 * tl.arange(0, BK // 4)
    even = tl.join(load_tile(b, ks, cols), load_tile(b, ks + 2, cols))
    odd = tl.join(load_tile(b, ks + 1, cols), load_tile(b, ks + 3, cols))
    return tl.join(even, odd).permute(1, 0, 2, 3).reshape(cols.shape[0], BK).T


def choose_config(problem: Problem, device: Device) -> Config:
    bm, bn = (256, 128) if problem.a.transposed or problem.b.transposed else (128, 256)
    large = Config(bm, bn, bk=32, warps=16, stages=4, group_m=8)
    return best_fit(large, Config(64, 64, 32, warps=4, stages=3, group_m=8))(problem, device)


_NEEDS = needs.batching(needs.fusing(needs.in_any_layout(needs.FP32_CP_ASYNC)))

TF32 = triton_kernel(gemm_tf32, _NEEDS, choose_config, batches_of_matrices)

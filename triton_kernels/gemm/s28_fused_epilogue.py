"""A fused epilogue: C = gelu(A B + bias).

Limit:  a second kernel for the bias and the activation reads all of C back, and writes it again.
        With a short K, that can take nearly as long as the product.
Idea:   apply them while the sums are still in registers. C is written once, and rounded once.
Inputs: as for the swapped kernel, whose main loop this is, and a row of biases.
"""

import triton
import triton.language as tl

from ..core.plan import needs, schedules
from ..core.select.heuristics import best_fit, fit_to_rows
from ..include.matrix import Matrix, store_tile
from ..include.tile_order import grouped_order
from ..include.tma import depth, load_slab
from ..runtime import triton_kernel
from .s16_tma_wgmma import arguments
from .s22_swapped_operands import TALLEST


@triton.jit
def gelu(x: tl.tensor) -> tl.tensor:
    """The tanh form, x (1 + tanh u) / 2, as x / (1 + e^(-2u)) for the hardware's powers of two."""
    return x / (1 + tl.exp2(x * (-2.3022082 - 0.1029432 * x * x)))


@triton.jit
def gemm_fused_epilogue(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    bias: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN)
    for index in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BN, BM), tl.float32)
        for step in range(tl.cdiv(depth(a, A_TRANSPOSED), BK)):
            a_slab = load_slab(a, top, step * BK, A_TRANSPOSED)
            acc = tl.dot(load_slab(b, step * BK, left, B_TRANSPOSED).T, a_slab.T, acc)
        columns = left + tl.arange(0, BN)
        acc = gelu(acc + tl.load(bias + columns, mask=columns < c.cols)[:, None])
        store_tile(c, top + tl.arange(0, BM), columns, acc.T)


KERNEL = triton_kernel(
    gemm_fused_epilogue,
    needs.BIAS_AND_GELU,
    fit_to_rows(best_fit(TALLEST)),
    lambda plan: (*arguments(plan), plan.problem.epilogue.bias),
    schedules.persistent,
)

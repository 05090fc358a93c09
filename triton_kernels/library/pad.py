"""Copies a matrix into one with aligned rows, so that the TMA can read it, or read it faster."""

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs
from ..core.select.heuristics import best_fit
from ..include.dependent_launch import await_earlier_kernels
from ..include.matrix import Matrix, in_whole_vectors, load_tile, store_tile
from ..include.tile_order import row_major_order
from ..runtime import TritonCall, call, matrices, triton_kernel


@triton.jit
def pad(
    x: Matrix,
    out: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    IN_VECTORS: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(x.rows, BM), tl.cdiv(x.cols, BN))
    rows, cols = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    await_earlier_kernels(DEPENDENT_LAUNCH)
    tile = load_tile(in_whole_vectors(x) if IN_VECTORS else x, rows, cols)
    store_tile(in_whole_vectors(out), rows, cols, tile)


def _calls(plan: Plan) -> list[TritonCall]:
    return [call(pad, plan, *matrices(plan), IN_VECTORS=plan.problem.a.is_whole_vectors)]


PAD = triton_kernel(
    pad, needs.DATA_MOVEMENT, best_fit(Config(8, 256, warps=4, dependent_launch=True)), calls=_calls
)

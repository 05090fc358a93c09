"""16-bit inputs off Hopper, and fp32 anywhere: `tl.dot` with tiles of any height, and split-K.

The reduction applies the epilogue. With a single split there is none.
"""

import functools
from typing import Any

import triton
import triton.language as tl

from ..core.plan import Kernel, Plan, needs, schedules
from ..core.problem import VECTOR_BYTES
from ..core.select import warp_tiles
from ..core.select.model import Candidates
from ..core.select.warp_cost import Loop
from ..core.select.warp_model import WarpModel
from ..gemm.s20_split_k import own_split, partial_sums
from ..include.matrix import Matrix, load_at, store_tile
from ..runtime import TritonCall, call, triton_kernel
from .epilogue import Epilogue, finish, fused_matrices
from .split_k import reduction


@triton.jit
def whole(size: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """By itself Triton sees that vectors will do only in multiples of 16 elements."""
    return (tl.program_id(0) * 0 + size + (C.VECTOR - 1)) // C.VECTOR * C.VECTOR


@triton.jit
def first_slab(
    x: Matrix, sides: tl.tensor, ks: tl.tensor, K_MAJOR: tl.constexpr, C: tl.constexpr
) -> tl.tuple:
    """Its pointers, which of its rows exist, and the stride of a step. A vector may reach past the
    last row, whose results are never stored.
    """
    pitch = whole(tl.cast(x.row_stride if K_MAJOR else x.col_stride, tl.int64), C)
    if K_MAJOR:
        return x.data + sides * pitch + ks, sides < x.rows, C.BK
    else:
        return x.data + sides + ks * pitch, sides < whole(x.rows, C), C.BK * pitch


@triton.jit
def _multiply(
    x: Matrix,
    y: Matrix,
    of_x: tl.tensor,
    of_y: tl.tensor,
    part: tl.tuple,
    X_K_MAJOR: tl.constexpr,
    Y_K_MAJOR: tl.constexpr,
    C: tl.constexpr,
) -> tl.tensor:
    """Those rows of x, by those rows of y transposed."""
    split, begin, end, k = part
    down, across, ks = of_x[:, None], of_y[None, :], tl.arange(0, C.BK)
    in_x, has_row, x_step = first_slab(x, down, begin * C.BK + ks[None, :], X_K_MAJOR, C)
    in_y, has_col, y_step = first_slab(y, across, begin * C.BK + ks[:, None], Y_K_MAJOR, C)
    acc = tl.zeros((of_x.shape[0], of_y.shape[0]), tl.float32)
    for step in range(begin, end):
        inside = ks < k - step * C.BK
        first = tl.load(in_x, mask=has_row & inside[None, :], other=0.0)
        second = tl.load(in_y, mask=has_col & inside[:, None], other=0.0)
        acc = tl.dot(first, second, acc, input_precision="ieee")
        in_x, in_y = in_x + x_step, in_y + y_step
    if C.RAGGED_K:
        rest = tl.where(split == 0, k, x.cols) + tl.arange(0, 16)
        first, second = load_at(x, down, rest[None, :]), load_at(y, across, rest[:, None])
        acc = tl.dot(first, second, acc, input_precision="ieee")
    return acc


@triton.jit
def gemm_fitted_dot(
    a: Matrix, b: Matrix, c: Epilogue, partials: tl.tensor, C: tl.constexpr
) -> None:
    # The loop takes K in whole vectors, or a mask would force it to load element by element.
    k = whole(a.cols - (C.VECTOR - 1), C)
    row, col, split, begin, end = own_split(c, tl.cdiv(k, C.BK), C.BM, C.BN, C.GROUP_M)
    rows, cols = row * C.BM + tl.arange(0, C.BM), col * C.BN + tl.arange(0, C.BN)
    w, part = Matrix(b.data, b.cols, b.rows, b.col_stride, b.row_stride), (split, begin, end, k)
    if C.SWAPPED:
        tile = _multiply(w, a, cols, rows, part, C.B_TRANSPOSED, not C.A_TRANSPOSED, C).T
    else:
        tile = _multiply(a, w, rows, cols, part, not C.A_TRANSPOSED, C.B_TRANSPOSED, C)
    if partials is None:
        finish(c, rows[:, None], cols[None, :], tile, C.ALIGNED_OUTPUT)
    else:
        store_tile(partial_sums(partials, c, split), rows, cols, tile)


def fitted_calls(function: Any, plan: Plan, **constants: int) -> list[TritonCall]:
    problem, (a, b, c) = plan.problem, fused_matrices(plan)
    vector, aligned = VECTOR_BYTES // problem.itemsize, problem.c.is_whole_vectors
    known = {"VECTOR": vector, "RAGGED_K": int(problem.k % vector > 0), "SPLITS": 1} | constants
    if not plan.workspace:
        return [call(function, plan, a, b, c, None, ALIGNED_OUTPUT=int(aligned), **known)]
    return [
        call(function, plan, a, b, Matrix.of(problem.c), *plan.workspace, **known),
        reduction(plan),
    ]


def _fitted(name: str, layouts: needs.Needs, candidates: Candidates, is_mma: bool) -> Kernel:
    loop = Loop(on_tensor_cores=is_mma, has_square_warps=is_mma, stages_in_registers=1)
    return triton_kernel(
        gemm_fitted_dot,
        layouts,
        WarpModel(f"triton.{name}", candidates, loop=loop),
        schedule=schedules.split_k_if_split,
        calls=functools.partial(fitted_calls, gemm_fitted_dot),
        name=name,
    )


FITTED_MMA = _fitted("fitted_mma", needs.FITTED_DOT, warp_tiles.dot_on_tensor_cores, is_mma=True)
FITTED_FMA = _fitted(
    "fitted_fma", needs.FITTED_DOT_ON_CUDA_CORES, warp_tiles.dot_on_cuda_cores, is_mma=False
)

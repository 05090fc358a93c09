"""FP8 from sm_89 on, except on Hopper: a plain `tl.dot` loop, which always promotes its sums."""

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix, load_tile, store_tile
from ..include.tile_order import grouped_order
from ..runtime import triton_kernel
from .scales import SCALE_BLOCK, Scales, finish_scaled, load_factors, place_in


@triton.jit
def gemm_scaled_mma(a: Matrix, b: Matrix, c: Matrix, scales: Scales, C: tl.constexpr) -> None:
    down, across = tl.cdiv(c.rows, C.BM), tl.cdiv(c.cols, C.BN)
    row, col = grouped_order(tl.program_id(0), down, across, C.GROUP_M)
    rows, cols = row * C.BM + tl.arange(0, C.BM), col * C.BN + tl.arange(0, C.BN)
    acc = tl.zeros((C.BM, C.BN), tl.float32)
    for step in range(tl.cdiv(a.cols, C.BK)):
        ks = step * C.BK + tl.arange(0, C.BK)
        # Without the limit, Triton would fold the addition below into the dot.
        sums = tl.dot(load_tile(a, rows, ks), load_tile(b, ks, cols), max_num_imprecise_acc=C.BK)
        if C.BLOCK_WISE:
            of_cols = tl.load(place_in(scales.b, step, col * C.BN // SCALE_BLOCK))
            sums *= (tl.load(place_in(scales.a, rows, step)) * of_cols)[:, None]
        acc += sums
    factors = load_factors(scales, c, rows, cols, C)
    store_tile(c, rows, cols, finish_scaled(acc, factors, scales, c, cols))


def _arguments(plan: Plan) -> tuple[object, ...]:
    return *map(Matrix.of, (*plan.problem.inputs, plan.problem.c)), Scales.of(plan)


_choose_config = best_fit(Config(128, 128, 128, 8, 3, 8), Config(64, 64, 128, 4, 3, 8))

SCALED_MMA = triton_kernel(gemm_scaled_mma, needs.FP8, _choose_config, _arguments)

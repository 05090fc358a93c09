"""An epilogue run backwards, in one pass over its result's gradient: the gradients of the
preactivation and of `up`, which the backward products take, and that of the bias.

A program takes every so-manyth tile of one column of tiles, which make a band, and leaves one row
of sums. The outputs' rows are aligned, and a row's last vector may reach into their padding.
"""

from typing import Any

import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs, schedules
from ..core.plan.epilogues import passes_of
from ..core.select.heuristics import best_fit
from ..include.dependent_launch import await_earlier_kernels
from ..include.matrix import Matrix, in_whole_vectors, load_tile, store_at, store_tile
from ..runtime import TritonCall, call, triton_kernel
from .activations import activate, backward


@triton.jit
def _read(x: Matrix, rows: tl.tensor, cols: tl.tensor, ALIGNED: tl.constexpr) -> tl.tensor:
    return load_tile(in_whole_vectors(x) if ALIGNED else x, rows, cols).to(tl.float32)


@triton.jit
def epilogue_gradient(
    grad: Matrix,
    preactivation: Matrix,
    up: Matrix,
    of_preactivation: Matrix,
    of_up: Matrix,
    of_bias: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    ACTIVATION: tl.constexpr,
    ALIGNED: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    across = tl.cdiv(grad.cols, BN)
    band, cols = tl.program_id(0) // across, tl.program_id(0) % across * BN + tl.arange(0, BN)
    sums = tl.zeros((BM, BN), tl.float32)
    await_earlier_kernels(DEPENDENT_LAUNCH)
    for tile in range(band, tl.cdiv(grad.rows, BM), tl.num_programs(0) // across):
        rows = tile * BM + tl.arange(0, BM)
        through = _read(grad, rows, cols, ALIGNED)
        if preactivation is not None:
            x = _read(preactivation, rows, cols, ALIGNED)
            if up is not None:
                factor = _read(up, rows, cols, ALIGNED)
                store_tile(in_whole_vectors(of_up), rows, cols, through * activate(x, ACTIVATION))
                through *= factor
            through = backward(through, x, ACTIVATION)
            store_tile(in_whole_vectors(of_preactivation), rows, cols, through)
        sums += through
    if of_bias is not None:
        store_at(of_bias, band, cols, tl.sum(sums, 0))


def _calls(plan: Plan) -> list[TritonCall]:
    def one_pass(plan: Plan, problem: Any) -> TritonCall:
        fused = problem.epilogue
        outputs = problem.c if fused.activation else None, problem.of_up, problem.of_bias
        matrices = (
            x and Matrix.of(x) for x in (problem.a, fused.preactivation, fused.up, *outputs)
        )
        return call(epilogue_gradient, plan, *matrices, ALIGNED=problem.is_aligned)

    return [one_pass(each, each.problem) for each in passes_of(plan)]


EPILOGUE_GRADIENT = triton_kernel(
    epilogue_gradient,
    needs.EPILOGUE_GRADIENT,
    best_fit(Config(64, 64, warps=8, dependent_launch=True)),
    schedule=schedules.in_bands,
    calls=_calls,
)

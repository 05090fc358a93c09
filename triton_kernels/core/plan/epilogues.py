"""How both back ends' kernels go about an epilogue, and its gradient."""

import math
from dataclasses import replace

from ..problem import LINE, EpilogueGradient, Problem, ceil_div
from .config import Config
from .plan import Plan

TALLEST_BOX = 256
"""The most rows that the TMA moves at once."""


def residual_fits_a_slab(plan: Plan) -> bool:
    """A strip of it is then shaped like a slab of A. So the producer can load it through
    the ring after the last step, and no consumer waits for global memory.
    """
    problem, residual = plan.problem, plan.problem.epilogue.residual
    return (
        residual is not None
        and residual.has_aligned_rows
        and problem.epilogue.parts[:-1] in ([], ["bias"])
        and residual.dtype.itemsize == problem.itemsize == 2
        and plan.config.bk * problem.itemsize == LINE
        and not problem.a.transposed
        and plan.config.swapped
        and plan.config.splits == 1
        and plan.config.bm <= TALLEST_BOX
    )


def buffers_of(config: Config) -> int:
    """Of CUDA's `fitted_tiles`: how many chunks of results each warpgroup stages for the TMA."""
    has_room = config.warps <= 8 and config.bm * config.bn <= 256 * 128
    return 4 if config.defers_stores and has_room else 2


def received_bytes(config: Config) -> int:
    """Of Triton's `fitted_split_k`: the most partial sums that a block gets. They go by chunks."""
    length = config.strip_length
    in_turn = config.splits * math.gcd(length, 32)
    return ceil_div(length, in_turn) * in_turn * 16 * config.warps * 4


def streams_b(problem: Problem) -> bool:
    """Few tiles read each of its lines, and soon after it the next."""
    return problem.m <= 256 and (problem.b.transposed or problem.b.alignment == LINE)


def passes_of(plan: Plan) -> list[Plan]:
    """Of an epilogue's gradient. If the first leaves several rows of sums, a second adds them."""
    if not plan.workspace:
        return [plan]
    assert isinstance(plan.problem, EpilogueGradient)
    (sums,), of_bias = plan.workspace, plan.problem.of_bias
    adding: Problem = EpilogueGradient((sums,), sums, of_bias=of_bias)
    return [
        replace(plan, problem=replace(plan.problem, of_bias=sums)),
        replace(plan, problem=adding, blocks=plan.config.grid(adding)[1]),
    ]

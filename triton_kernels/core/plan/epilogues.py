"""How both back ends' kernels go about an epilogue, and its gradient."""

from dataclasses import replace

from ..problem import LINE, EpilogueGradient, Problem, ceil_div
from .config import Config
from .plan import Plan

CHUNK = 32
"""An epilogue takes a strip in chunks of this length."""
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


def b_in_registers(problem: Problem) -> bool:
    """wgmma cannot transpose a row-major fp32 B, so it passes through those."""
    return problem.itemsize == 4 and not problem.b.transposed


def lead_of(plan: Plan) -> int:
    """The last steps of a tile that the first of two warpgroups takes before the second does.
    Its epilogue then overlaps the other's multiplying. A lead takes slots that hide the loads.
    """
    config, in_registers = plan.config, b_in_registers(plan.problem)
    if config.warps != 8 or config.accumulators < 64 or config.splits > 1 or in_registers:
        return 0
    return 1 if config.defers_stores else min(3, config.stages - 1)


def chunk_length(config: Config) -> int:
    """In Triton: the largest power of two that fits."""
    return min(CHUNK, 1 << config.strip_length.bit_length() - 1)


def received_bytes(config: Config) -> int:
    """Of Triton's `fitted_split_k`: the most partial sums that a block gets. They go by chunks."""
    length = chunk_length(config)
    chunks = ceil_div(config.across_strips, 64) * ceil_div(config.strip_length, length)
    return ceil_div(chunks, config.splits) * config.splits * 64 * length * 4


def streams_b(problem: Problem) -> bool:
    """Few tiles read each of its lines, and soon after it the next."""
    return problem.m <= 256 and (problem.b.transposed or problem.b.alignment == LINE)


def reads_b_once(plan: Plan) -> bool:
    """B may then leave the L2 first: no other block wants its lines, and C has few."""
    return plan.problem.m <= plan.config.bm <= 64 and streams_b(plan.problem)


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

"""How both back ends' kernels go about an epilogue, and its gradient."""

from dataclasses import replace

from ..problem import LINE, EpilogueGradient, Problem
from .plan import Plan


def residual_fits_a_slab(plan: Plan) -> bool:
    """A warpgroup's part of it is then shaped like a slab of A. So the producer can load it through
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
    )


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

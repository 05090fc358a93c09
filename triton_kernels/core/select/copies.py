"""Which operands a kernel needs copied, and into which layout."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ..launch import Copy
from ..plan import Kernel, Plan
from ..plan.needs import Layouts, Needs
from ..problem import LINE, VECTOR_BYTES, Operand, Problem
from ..problem.batches import as_one_matrix

Pads = tuple[bool, ...]
"""For each input, whether it is copied only so that its rows start at cache lines."""


def possible_pads(problem: Problem) -> Iterator[Pads]:
    may_pay = (x.alignment < LINE and x.has_long_rows for x in problem.inputs)
    return itertools.product(*((False, True)[: 1 + each] for each in may_pay))


def staged(problem: Problem, needs: Needs, pads: Pads = ()) -> Problem:
    """With temporaries in place of the operands that are padded, or that the kernel cannot use."""
    operands = itertools.zip_longest(needs.layouts(problem), pads)
    return problem.with_operands(
        [
            _temporary(x, layouts) if pad or layouts.why_not(x) else x
            for (x, layouts), pad in operands
        ]
    )


def with_copies(plan: Plan, asked: Problem, pad: Kernel, transpose: Kernel) -> Plan:
    """For the plan of a `staged` problem."""
    pairs = zip(asked.operands, plan.problem.operands, strict=True)
    copies = tuple(Copy(x, temporary) for x, temporary in pairs if x.name != temporary.name)
    if not copies:
        return plan
    pads = []
    for x, temporary in copies if plan.kernel.needs.aligned_inputs else ():
        source = x if temporary.transposed or x.cols > 1 else x.row_major()
        copier = pad if source.transposed == temporary.transposed else transpose
        is_ours = temporary in plan.problem.inputs and x.dtype in copier.dtypes
        if is_ours and not Layouts(True).why_not(source) and (copier is pad or not x.batch_dims):
            whole, whole_copy = as_one_matrix(source), as_one_matrix(temporary)
            if whole and whole_copy:
                pads.append(copier.plan(Problem((whole,), whole_copy), plan.device))
    return replace(plan, copies=copies, pads=tuple(pads))


def _temporary(x: Operand, layouts: Layouts) -> Operand:
    # Keep the direction of the original, unless padding such short rows would double the size.
    is_short = x.stored_shape[1] * x.dtype.itemsize < VECTOR_BYTES
    transposed = layouts.transposed and (x.rows > x.cols if is_short else x.transposed)
    transposed |= not layouts.row_major
    return Operand.dense(
        f"copy of {x.tensor}", x.dtype, x.rows, x.cols, transposed, layouts.aligned
    ).stacked(x.batch_dims)

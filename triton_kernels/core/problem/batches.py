"""A batch of products in as few dimensions as its strides allow."""

from .operand import Operand
from .problem import Problem

BATCH_DIMS = 3
"""The most that a kernel takes: a tensor map has five dimensions."""


def coalesced(problem: Problem) -> Problem:
    """Neighbouring dimensions merge where they would in every operand. With one B for all, the
    last may even become more rows.
    """
    merged: list[tuple[tuple[int, int], ...]] = []
    for dim in zip(*(x.batch_dims for x in problem.operands), strict=True):
        if dim[0][0] == 1:
            continue
        pairs = list(zip(merged[-1], dim, strict=True)) if merged else []
        if pairs and all(outer[1] == size * stride for outer, (size, stride) in pairs):
            merged[-1] = tuple((outer[0] * size, stride) for outer, (size, stride) in pairs)
        else:
            merged.append(dim)
    a, b, c = (
        x._replace(batch_dims=tuple(dim[i] for dim in merged))
        for i, x in enumerate(problem.operands)
    )
    if merged and b.pitch and not b.batch_dims[-1][1]:
        tall_a, tall_c = _as_more_rows(a), _as_more_rows(c)
        if tall_a and tall_c:
            a, b, c = tall_a, b._replace(batch_dims=b.batch_dims[:-1]), tall_c
    return Problem((a, b), c)


def as_one_matrix(x: Operand) -> Operand | None:
    """Its distinct matrices as they are stored, one below the other, if they lie so."""
    tall: Operand | None = x.stored()._replace(batch_dims=tuple(d for d in x.batch_dims if d[1]))
    while tall and tall.batch_dims:
        tall = _as_more_rows(tall)
    return tall


def _as_more_rows(x: Operand) -> Operand | None:
    *outer, (size, stride) = x.batch_dims
    pitch = stride if x.rows == 1 and x.pitch else x.pitch
    if x.transposed or pitch < x.cols or stride != x.rows * pitch:
        return None
    return x._replace(rows=size * x.rows, pitch=pitch, batch_dims=tuple(outer))

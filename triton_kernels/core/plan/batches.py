"""How both back ends' kernels are told of a batch, or of groups."""

from typing import Literal, NamedTuple

from ..problem import Operand, Problem
from ..problem.batches import BATCH_DIMS

View = Literal["matrix", "batch", "groups"]
"""What a tensor map describes."""
LONGEST_GROUP = 2**30


class Batch(NamedTuple):
    """A kernel's argument. Groups are the last of its dimensions. It holds only tuples, because
    Triton 3.6 loses the types of one that mixes them with tensors.
    """

    offsets: tuple[Operand | int]
    """0 without groups."""
    sizes: tuple[int, ...]
    a_strides: tuple[int, ...]
    b_strides: tuple[int, ...]
    c_strides: tuple[int, ...]


def batch_of(problem: Problem) -> Batch:
    dims = [_all_dims(x) for x in (problem.a, problem.b, problem.c)]
    sizes = tuple(size for size, _ in dims[1 if problem.row_groups else 2])
    strides = (tuple(stride for _, stride in each) for each in dims)
    return Batch((problem.groups.offsets if problem.groups else 0,), sizes, *strides)


def views_of(problem: Problem) -> tuple[View, View, View]:
    """Of A, B and C."""
    if not problem.groups:
        return "batch", "batch", "batch"
    return ("groups", "batch", "groups") if problem.row_groups else ("groups", "groups", "batch")


def tensor_map_of(x: Operand, view: View) -> tuple[list[int], list[int]]:
    """Its sizes and strides, outermost first.

    The TMA minds only the edges of a map, and where a group ends is known only on the GPU. So a
    map of groups has LONGEST_GROUP rows, of which a group of n takes the last n. One more dimension
    moves them down to where the group ends, and another moves them back up by LONGEST_GROUP,
    through a stride that makes the 64-bit address wrap around.
    """
    rows, cols = x.stored_shape
    if view == "matrix":
        return [rows, cols], [x.pitch, 1]
    if view == "groups":
        sizes = [1, LONGEST_GROUP + 1, rows + 1, LONGEST_GROUP, cols]
        return sizes, [x.pitch, 2**64 // LONGEST_GROUP - x.pitch, x.pitch, x.pitch, 1]
    outer = [(size, stride) if stride else (1, x.pitch) for size, stride in _all_dims(x)]
    return [*(size for size, _ in outer), rows, cols], [*(step for _, step in outer), x.pitch, 1]


def _all_dims(x: Operand) -> tuple[tuple[int, int], ...]:
    return ((1, 0),) * (BATCH_DIMS - len(x.batch_dims)) + x.batch_dims

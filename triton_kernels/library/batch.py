"""Which product of a batch a tile belongs to. Groups are a batch of unequal products: they divide
the rows of A and C, or they divide K.

Tiles are numbered product by product. The rows past the last offset count as one more group, with
K = 0, so that they become zeros.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from ..core.plan import Plan
from ..core.plan.batches import Batch, batch_of
from ..include.matrix import Matrix, store_at
from .epilogue import Epilogue, finish, fused_matrices


class Cursor(NamedTuple):
    """How far a program has walked through the groups."""

    group: tl.tensor
    first: tl.tensor
    end: tl.tensor
    tiles_before: tl.tensor


class Product(NamedTuple):
    exists: tl.tensor
    indices: tuple[tl.tensor, ...]
    first: tl.tensor
    """Where its group starts."""
    m: tl.tensor
    k: tl.tensor
    tile: tl.tensor
    """Counted from its first."""


def batches_of_matrices(plan: Plan) -> tuple[object, ...]:
    return *fused_matrices(plan), batch_of(plan.problem) if plan.problem.is_batch else None


@triton.jit
def before_the_groups() -> Cursor:
    zero = tl.program_id(0) * 0
    return Cursor(zero - 1, zero, zero, zero)


@triton.jit
def find_product(
    index: tl.tensor, cursor: Cursor, batch: Batch, sizes: tl.tuple, C: tl.constexpr
) -> tuple[Product, Cursor]:
    """`sizes` are M, K and the tiles across, before groups divide them. `index` must not decrease
    from call to call.
    """
    zero = index * 0
    m, k, across, count = sizes[0] + zero, sizes[1] + zero, sizes[2], batch.sizes[2] + zero
    group, first, end, before = cursor
    if C.GROUPS_ROWS:
        after = before + tl.cdiv(end - first, C.BM) * across
        while (index >= after) & (group < count):
            group, first, before = group + 1, end, after
            end = _end_of(group, batch, first, m)
            after += tl.cdiv(end - first, C.BM) * across
        indices, depth = (zero, zero, min(group, count - 1)), tl.where(group < count, k, 0)
        product = Product(index < after, indices, first, end - first, depth, index - before)
    else:
        tiles = tl.cdiv(m, C.BM) * across
        number = index // tiles
        outer = number // count
        indices = outer // batch.sizes[1], outer % batch.sizes[1], number % count
        if C.GROUPS_K:
            while group < indices[2]:
                group, first = group + 1, end
                end = _end_of(group, batch, first, k)
            k = end - first
        product = Product(indices[0] < batch.sizes[0], indices, first, m, k, index % tiles)
    return product, Cursor(group, first, end, before)


@triton.jit
def _end_of(group: tl.tensor, batch: Batch, first: tl.tensor, total: tl.tensor) -> tl.tensor:
    """Whatever the offsets hold, the groups lie one after the other, within `total`."""
    end = tl.load(batch.offsets[0] + group, mask=group < batch.sizes[2], other=total)
    return min(max(end, first), total)


@triton.jit
def narrowed(
    x: Matrix, product: Product, strides: tl.tuple, corner: tl.tuple, size: tl.tuple
) -> Matrix:
    """A part of this product's matrix."""
    offset = (
        tl.cast(corner[0], tl.int64) * x.row_stride + tl.cast(corner[1], tl.int64) * x.col_stride
    )
    for i in tl.static_range(len(strides)):
        offset += product.indices[i].to(tl.int64) * strides[i]
    return Matrix(x.data + offset, size[0], size[1], x.row_stride, x.col_stride)


@triton.jit
def enter_product(a: Matrix, b: Matrix, c: Epilogue, batch: Batch, C: tl.constexpr) -> tl.tuple:
    """For kernels with a program for each tile: the matrices of this program's product, and the
    number of its tile there. That is negative if it has none, as the groups need fewer.
    """
    whole = Matrix(c.data, c.rows, c.cols, c.row_stride, c.col_stride)
    if C.IS_BATCH:
        sizes = c.rows, a.cols, tl.cdiv(c.cols, C.BN)
        own, _ = find_product(tl.program_id(0), before_the_groups(), batch, sizes, C)
        top, left = own.first * C.GROUPS_ROWS, own.first * C.GROUPS_K
        return (
            narrowed(a, own, batch.a_strides, (top, left), (own.m, own.k)),
            narrowed(b, own, batch.b_strides, (left, 0), (own.k, c.cols)),
            narrowed(whole, own, batch.c_strides, (top, 0), (own.m, c.cols)),
            tl.where(own.exists, own.tile, -1),
        )
    else:
        return a, b, whole, tl.program_id(0)


@triton.jit
def finish_product(
    all_c: Epilogue, c: Matrix, rows: tl.tensor, cols: tl.tensor, acc: tl.tensor, C: tl.constexpr
) -> None:
    """A batch has no epilogue."""
    if C.IS_BATCH:
        store_at(c, rows, cols, acc)
    else:
        finish(all_c, rows, cols, acc)

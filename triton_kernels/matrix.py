"""A matrix as a kernel argument, and loads and stores that stay inside it."""

from typing import NamedTuple, Self

import torch
import triton
import triton.language as tl


class Matrix(NamedTuple):
    """Triton specializes on each field: a stride of 1 and multiples of 16 give vector accesses."""

    data: tl.tensor
    rows: int
    cols: int
    row_stride: int
    col_stride: int

    @classmethod
    def of(cls, x: torch.Tensor) -> Self:
        return cls(x, x.shape[0], x.shape[1], x.stride(0), x.stride(1))


@triton.jit
def load_tile(x: Matrix, rows: tl.tensor, cols: tl.tensor) -> tl.tensor:
    """Elements past the edge become zeros, which add nothing to a sum."""
    return tl.load(_pointers(x, rows, cols), mask=_inside(x, rows, cols), other=0.0)


@triton.jit
def store_tile(x: Matrix, rows: tl.tensor, cols: tl.tensor, acc: tl.tensor) -> None:
    tl.store(_pointers(x, rows, cols), acc.to(x.data.dtype.element_ty), mask=_inside(x, rows, cols))


@triton.jit
def _pointers(x: Matrix, rows: tl.tensor, cols: tl.tensor) -> tl.tensor:
    # In 64 bits, because a matrix can span more than 2³¹ elements.
    down, across = rows.to(tl.int64) * x.row_stride, cols.to(tl.int64) * x.col_stride
    return x.data + down[:, None] + across[None, :]


@triton.jit
def _inside(x: Matrix, rows: tl.tensor, cols: tl.tensor) -> tl.tensor:
    return (rows < x.rows)[:, None] & (cols < x.cols)[None, :]

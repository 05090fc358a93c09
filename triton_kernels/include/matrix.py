"""A matrix as a kernel argument, and loads and stores that stay inside it."""

from typing import NamedTuple, Self

import triton
import triton.language as tl

from ..core.problem import Operand


class Matrix(NamedTuple):
    """Triton specializes on each field: a stride of 1 and multiples of 16 give vector accesses."""

    data: tl.tensor
    rows: int
    cols: int
    row_stride: int
    col_stride: int

    @classmethod
    def of(cls, x: Operand) -> Self:
        return cls(x, x.rows, x.cols, *x.strides)


@triton.jit
def in_whole_vectors(x: Matrix) -> Matrix:
    """A row-major matrix with aligned rows, and any padding up to a multiple of 16 bytes. Triton
    sees from the products that vectors will do. By itself it sees that only for 16 elements.
    """
    VECTOR: tl.constexpr = 128 // x.data.dtype.element_ty.primitive_bitwidth
    cols, stride = tl.cdiv(x.cols, VECTOR) * VECTOR, tl.cdiv(x.row_stride, VECTOR) * VECTOR
    return Matrix(x.data, x.rows, cols, stride, 1)


@triton.jit
def load_tile(x: Matrix, rows: tl.tensor, cols: tl.tensor) -> tl.tensor:
    return load_at(x, rows[:, None], cols[None, :])


@triton.jit
def store_tile(x: Matrix, rows: tl.tensor, cols: tl.tensor, values: tl.tensor) -> None:
    store_at(x, rows[:, None], cols[None, :], values)


@triton.jit
def load_at(x: Matrix, rows: tl.tensor, cols: tl.tensor) -> tl.tensor:
    """Elements past the edge become zeros, which add nothing to a sum."""
    return tl.load(_pointers(x, rows, cols), mask=(rows < x.rows) & (cols < x.cols), other=0.0)


@triton.jit
def store_at(x: Matrix, rows: tl.tensor, cols: tl.tensor, values: tl.tensor) -> None:
    rounded = values.to(x.data.dtype.element_ty)
    tl.store(_pointers(x, rows, cols), rounded, mask=(rows < x.rows) & (cols < x.cols))


@triton.jit
def _pointers(x: Matrix, rows: tl.tensor, cols: tl.tensor) -> tl.tensor:
    # In 64 bits, because a matrix can span more than 2³¹ elements.
    return x.data + tl.cast(rows, tl.int64) * x.row_stride + tl.cast(cols, tl.int64) * x.col_stride

"""How a matrix lies in memory."""

import torch

ROW_ALIGNMENT = 16
"""In bytes: the unit in which cp.async and the TMA move data."""


def aligned_length(length: int, dtype: torch.dtype) -> int:
    return length + -length % (ROW_ALIGNMENT // dtype.itemsize)


def is_row_major(x: torch.Tensor) -> bool:
    """Each row is contiguous and no two overlap. There may be gaps between them."""
    rows, columns = x.shape
    return (columns == 1 or x.stride(1) == 1) and (rows == 1 or x.stride(0) >= columns)


def is_transposed(b: torch.Tensor) -> bool:
    """`b` is best read as `w.T`, with K running along memory."""
    return b.stride(0) == 1 and (b.stride(1) != 1 or b.shape[1] == 1)


def as_stored(b: torch.Tensor) -> torch.Tensor:
    """`w` if `b` is `w.T`, and otherwise `b`."""
    return b.T if is_transposed(b) else b


def pitch(x: torch.Tensor) -> int:
    """Elements from one row of a row-major matrix to the next."""
    # torch gives a single row an arbitrary stride, so pick one that suits every kernel.
    return x.stride(0) if x.shape[0] > 1 else aligned_length(x.shape[1], x.dtype)


def has_aligned_rows(x: torch.Tensor) -> bool:
    return x.data_ptr() % ROW_ALIGNMENT == 0 and pitch(x) * x.itemsize % ROW_ALIGNMENT == 0


def aligned_copy(x: torch.Tensor) -> torch.Tensor:
    """A row-major copy whose rows are aligned. The padding is outside the view and never read."""
    rows, columns = x.shape
    return x.new_empty(rows, aligned_length(columns, x.dtype))[:, :columns].copy_(x)


def may_overlap(x: torch.Tensor, y: torch.Tensor) -> bool:
    """The address ranges of the two tensors intersect."""
    if x.numel() == 0 or y.numel() == 0:
        return False
    return x.data_ptr() < _end_address(y) and y.data_ptr() < _end_address(x)


def _end_address(x: torch.Tensor) -> int:
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.data_ptr() + (last + 1) * x.itemsize

"""How a matrix lies in memory."""

import math

import torch

ROW_ALIGNMENT = 16
"""In bytes: the unit in which cp.async and the TMA move data."""
LINE = 128
"""Of the L2, in bytes. Rows that start inside a line take the TMA up to twice as long."""


def aligned_length(length: int, dtype: torch.dtype, unit: int = ROW_ALIGNMENT) -> int:
    return length + -length % (unit // dtype.itemsize)


def is_long(length: int, dtype: torch.dtype) -> bool:
    """Padding such a row to whole lines adds a quarter at most."""
    return length * dtype.itemsize >= 4 * LINE


def new_matrix(
    like: torch.Tensor, rows: int, cols: int, dtype: torch.dtype, transposed: bool, padded: bool
) -> torch.Tensor:
    """Padding aligns its rows, or if transposed its columns, and is outside the view."""
    length = rows if transposed else cols
    unit = LINE if is_long(length, dtype) else ROW_ALIGNMENT
    pitch = aligned_length(length, dtype, unit) if padded else length
    lines = like.new_empty(cols if transposed else rows, pitch, dtype=dtype)
    return lines.as_strided((rows, cols), (1, pitch) if transposed else (pitch, 1))


def is_row_major(x: torch.Tensor) -> bool:
    """Each row is contiguous and no two overlap. There may be gaps between them."""
    rows, columns = x.shape
    return (columns == 1 or x.stride(1) == 1) and (rows == 1 or x.stride(0) >= columns)


def is_transposed(x: torch.Tensor) -> bool:
    """`x` is best read as `w.T`, with its columns running along memory."""
    return x.stride(0) == 1 and (x.stride(1) != 1 or x.shape[1] == 1)


def as_stored(x: torch.Tensor) -> torch.Tensor:
    """`w` if `x` is `w.T`, and otherwise `x`."""
    return x.T if is_transposed(x) else x


def as_matrix(x: torch.Tensor) -> torch.Tensor | None:
    """(..., columns) as a matrix, if that takes no copy."""
    try:
        return x if x.ndim == 2 else x.view(x.shape[:-1].numel(), x.shape[-1])
    except RuntimeError:
        return None


def pitch(x: torch.Tensor) -> int:
    """Elements from one row of a row-major matrix to the next."""
    # torch gives a single row an arbitrary stride, so pick one that suits every kernel.
    return x.stride(0) if x.shape[0] > 1 else aligned_length(x.shape[1], x.dtype)


def row_alignment(x: torch.Tensor) -> int:
    """The largest power of two, up to a line, that divides the bytes from row to row."""
    return math.gcd(pitch(x) * x.itemsize, LINE)


def has_aligned_rows(x: torch.Tensor) -> bool:
    return x.data_ptr() % ROW_ALIGNMENT == 0 and pitch(x) * x.itemsize % ROW_ALIGNMENT == 0


def is_whole_vectors(x: torch.Tensor) -> bool:
    """Its rows both start and end at multiples of 16 bytes."""
    return has_aligned_rows(x) and x.shape[1] * x.itemsize % ROW_ALIGNMENT == 0

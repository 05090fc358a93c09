"""How a matrix lies in memory."""

import torch

ROW_ALIGNMENT = 16
"""In bytes: the unit in which cp.async and the TMA move data."""


def aligned_length(length: int, dtype: torch.dtype) -> int:
    return length + -length % (ROW_ALIGNMENT // dtype.itemsize)


def new_matrix(
    like: torch.Tensor, rows: int, cols: int, dtype: torch.dtype, transposed: bool, padded: bool
) -> torch.Tensor:
    """Padding aligns its rows, or if transposed its columns, and is outside the view."""
    length = rows if transposed else cols
    pitch = aligned_length(length, dtype) if padded else length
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


def has_aligned_rows(x: torch.Tensor) -> bool:
    return x.data_ptr() % ROW_ALIGNMENT == 0 and pitch(x) * x.itemsize % ROW_ALIGNMENT == 0

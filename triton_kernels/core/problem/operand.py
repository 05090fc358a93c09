"""A matrix without its data: its type, and how it lies in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch

DTYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.float32: "fp32"}
FP8_NAMES = {torch.float8_e4m3fn: "e4m3", torch.float8_e5m2: "e5m2"}
ALL_NAMES = DTYPE_NAMES | FP8_NAMES
VECTOR_BYTES = 16
"""The unit in which cp.async and the TMA move data."""
LINE = 128
"""A cache line of the L2, in bytes. Rows that start inside one take the TMA up to twice as long."""


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


class Operand(NamedTuple):
    name: str
    """A launch gets its tensor under this name, less any ".T"."""
    dtype: torch.dtype
    rows: int
    cols: int
    pitch: int
    """BLAS's leading dimension, in elements. It is 0 for a view that no pitch describes."""
    transposed: bool = False
    """Column-major, like `w.T`."""
    offset: int = 0
    """Of its address from a multiple of VECTOR_BYTES."""
    negated: bool = False
    batch_dims: tuple[tuple[int, int], ...] = ()
    """The size and stride of each, outermost first. It is broadcast where the stride is 0."""

    @classmethod
    def of(cls, name: str, x: torch.Tensor) -> Self:
        """Of (..., columns), with all but the last dimension as rows."""
        rows, cols = x.shape[:-1].numel(), x.shape[-1]
        try:
            down, across = (x if x.ndim == 2 else x.view(rows, cols)).stride()
        except RuntimeError:
            down, across = 0, 0
        return cls._strided(name, x, rows, cols, down, across)

    @classmethod
    def of_batch(cls, name: str, x: torch.Tensor, batch: Sequence[int]) -> Self:
        """Of (..., rows, columns), broadcast to a batch of those sizes."""
        (rows, cols), (*strides, down, across) = x.shape[-2:], x.expand(*batch, -1, -1).stride()
        dims = tuple(
            (size, stride * (size > 1)) for size, stride in zip(batch, strides, strict=True)
        )
        return cls._strided(name, x, rows, cols, down, across)._replace(batch_dims=dims)

    @classmethod
    def _strided(
        cls, name: str, x: torch.Tensor, rows: int, cols: int, down: int, across: int
    ) -> Self:
        transposed = down == 1 and (across != 1 or cols == 1)
        lines, length, pitch, step = (
            (cols, rows, across, 1) if transposed else (rows, cols, down, across)
        )
        if lines == 1:  # torch's stride is then arbitrary, so pick one that suits every kernel
            pitch = _round_up(length, x.dtype, VECTOR_BYTES)
        if pitch < length or (length > 1 and step != 1):
            pitch = 0
        return cls(
            name, x.dtype, rows, cols, pitch, transposed, x.data_ptr() % VECTOR_BYTES, x.is_neg()
        )

    @classmethod
    def dense(
        cls,
        name: str,
        dtype: torch.dtype,
        rows: int,
        cols: int,
        transposed: bool = False,
        padded: bool = False,
    ) -> Self:
        """Padding aligns its stored rows: to cache lines if they are long, or else to vectors."""
        x = cls(name, dtype, rows, cols, 0, transposed)
        lines, length = x.stored_shape
        unit = LINE if padded and x.has_long_rows else VECTOR_BYTES
        return x._replace(pitch=_round_up(length, dtype, unit) if padded or lines == 1 else length)

    @classmethod
    def contiguous(cls, name: str, dtype: torch.dtype, *shape: int) -> Self:
        """Of (..., rows, columns), as torch allocates it."""
        *batch, rows, cols = shape
        x = (
            cls.dense(name, dtype, rows, cols)
            if math.prod(batch) == 1
            else cls(name, dtype, rows, cols, cols)
        )
        return x.stacked([(size, 1) for size in batch])

    def stacked(self, dims: Sequence[tuple[int, int]]) -> Self:
        """A batch of it without gaps, which is broadcast where a stride in `dims` is 0."""
        own, stride = [], self.stored_shape[0] * self.pitch
        for size, is_distinct in reversed(dims):
            own.append((size, stride if is_distinct else 0))
            stride *= size if is_distinct else 1
        return self._replace(batch_dims=tuple(reversed(own)))

    @property
    def batch(self) -> int:
        return math.prod(size for size, _ in self.batch_dims) if self.batch_dims else 1

    @property
    def tensor(self) -> str:
        return self.name.removesuffix(".T")

    @property
    def strides(self) -> tuple[int, int]:
        return (1, self.pitch) if self.transposed else (self.pitch, 1)

    @property
    def stored_shape(self) -> tuple[int, int]:
        return (self.cols, self.rows) if self.transposed else (self.rows, self.cols)

    def stored(self) -> Self:
        """`w` if this is `w.T`."""
        rows, cols = self.stored_shape
        return self._replace(rows=rows, cols=cols, transposed=False)

    def flipped(self) -> Self:
        """Its transpose, in the same memory."""
        name = self.tensor if self.name.endswith(".T") else f"{self.name}.T"
        return type(self)(
            name, self.dtype, self.cols, self.rows, self.pitch, not self.transposed, *self[6:]
        )

    def named(self, name: str) -> Self:
        return type(self)(name, *self[1:])

    def row_major(self) -> Self:
        """For a kernel that takes no other layout. A single column passes for both."""
        if not self.transposed:
            return self
        pitch = 0 if self.cols > 1 else 1 if self.rows > 1 else self.pitch
        return self._replace(pitch=pitch, transposed=False)

    @property
    def alignment(self) -> int:
        """The largest power of two, up to a cache line, that divides its strides in bytes."""
        pitch = self.pitch
        for _, stride in self.batch_dims:
            pitch = math.gcd(pitch, stride)
        return math.gcd(pitch * self.dtype.itemsize, LINE)

    @property
    def has_aligned_rows(self) -> bool:
        return self.offset == 0 and self.alignment >= VECTOR_BYTES

    @property
    def is_whole_vectors(self) -> bool:
        """Its stored rows both start and end at multiples of 16 bytes."""
        return (
            self.has_aligned_rows and self.stored_shape[1] * self.dtype.itemsize % VECTOR_BYTES == 0
        )

    @property
    def has_long_rows(self) -> bool:
        """Padding them to whole cache lines adds a quarter at most."""
        return self.stored_shape[1] * self.dtype.itemsize >= 4 * LINE

    @property
    def extent(self) -> int:
        """The elements of its memory, with the last row's padding."""
        to_last = sum((size - 1) * stride for size, stride in self.batch_dims)
        return to_last + self.stored_shape[0] * self.pitch

    @property
    def starts_as_zeros(self) -> bool:
        return False


def _round_up(length: int, dtype: torch.dtype, unit: int) -> int:
    return length + -length % (unit // dtype.itemsize)

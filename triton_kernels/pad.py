"""Copies a matrix into one whose rows are aligned to 16 bytes, so that the TMA can read it."""

import triton
import triton.language as tl

from .dependent_launch import await_earlier_kernels
from .matrix import Matrix, load_tile, store_tile, with_padding
from .tile_order import row_major_order


@triton.jit
def pad(
    x: Matrix, out: Matrix, BM: tl.constexpr, BN: tl.constexpr, DEPENDENT_LAUNCH: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(x.rows, BM), tl.cdiv(x.cols, BN))
    rows, cols = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    await_earlier_kernels(DEPENDENT_LAUNCH)
    store_tile(with_padding(out), rows, cols, load_tile(x, rows, cols))

"""Where in C a tile starts, with edge tiles moved back inside."""

import triton
import triton.language as tl

from ..include.matrix import Matrix


@triton.jit
def corner_inside(
    row: tl.tensor,
    col: tl.tensor,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """The TMA is slow to fill a row with zeros. So a tile that hangs over the edge moves back, and
    repeats some of its neighbour's results, bit for bit. Along memory it moves by cache lines,
    if the others start at one.
    """
    top, left = max(c.rows - BM, 0), max(c.cols - BN, 0)
    if A_TRANSPOSED:
        top = (top + 63) // 64 * 64
    ACROSS: tl.constexpr = 8 if BN % 64 else 64
    return min(row * BM, top), min(col * BN, (left + ACROSS - 1) // ACROSS * ACROSS)

"""Which tile of C a program computes, as its (row, column) in a grid of `rows` × `cols` tiles.

Programs start roughly in index order, so the order decides which rows of A and columns of B are
wanted at the same time, and can be shared through the L2.
"""

import triton
import triton.language as tl


@triton.jit
def row_major_order(
    index: tl.tensor, rows: tl.tensor, cols: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    return index // cols, index % cols


@triton.jit
def grouped_order(
    index: tl.tensor, rows: tl.tensor, cols: tl.tensor, GROUP: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Bands of GROUP rows, each walked column by column.

    A low band would share little, so up to half of one joins the last.
    """
    last_top = _quotient(max(rows - GROUP // 2 - 1, 0), GROUP) * GROUP
    top = min(_quotient(index, GROUP * cols) * GROUP, last_top)
    height = tl.where(top < last_top, GROUP, rows - top)
    within = index - top * cols
    col = _quotient(within, height)
    return top + within - col * height, col


@triton.jit
def _quotient(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    """Unsigned numbers divide faster."""
    return (tl.cast(x, tl.uint32) // tl.cast(y, tl.uint32)).to(tl.int32)


@triton.jit
def hilbert_order(
    index: tl.tensor, rows: tl.tensor, cols: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The Hilbert curve of the smallest power-of-two square around the grid, less what is outside.

    Each level counts the real tiles in its four quadrants to find the one that holds `index`,
    so there is no table and no idle program.
    """
    side = 1
    while (side < rows) | (side < cols):
        side *= 2

    top, left = 0, 0
    mirrored, turned = 0, 0  # about the diagonal; by 180 degrees
    while side > 1:
        side //= 2
        quadrant = 0
        for earlier in tl.static_range(3):
            row, col = _quadrant_corner(earlier, top, left, side, mirrored, turned)
            tiles = min(max(rows - row, 0), side) * min(max(cols - col, 0), side)
            if (quadrant == earlier) & (index >= tiles):
                index -= tiles
                quadrant += 1
        top, left = _quadrant_corner(quadrant, top, left, side, mirrored, turned)
        # The first and the last quadrant are reflected so that their ends meet their neighbours.
        mirrored ^= tl.where((quadrant == 0) | (quadrant == 3), 1, 0)
        turned ^= tl.where(quadrant == 3, 1, 0)
    return top, left


@triton.jit
def _quadrant_corner(
    quadrant: tl.tensor,
    top: tl.tensor,
    left: tl.tensor,
    side: tl.tensor,
    mirrored: tl.tensor,
    turned: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    # The plain curve is a U: (0, 0), (0, 1), (1, 1), (1, 0).
    u = turned ^ (quadrant >> 1)
    v = u ^ (quadrant & 1)
    return top + tl.where(mirrored == 1, v, u) * side, left + tl.where(mirrored == 1, u, v) * side

"""For the Gluon stages: which thread holds which element, and where it lies in shared memory.

A tile's `along` is the dimension that is contiguous in memory: 1 for rows, 0 for columns.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from .matrix import Matrix, load_tile, store_at


@gluon.constexpr_function
def coalesced(rows: int, cols: int, vector: int, warps: int, along: int = 1) -> gl.BlockedLayout:
    """Each thread holds `vector` neighbours, and the next thread the ones after them."""
    vectors = (cols if along else rows) // vector
    lanes = min(vectors, 32)
    line_warps = min(vectors // lanes, warps)
    pairs = [[1, vector], [32 // lanes, lanes], [warps // line_warps, line_warps]]
    return gl.BlockedLayout(*(pair if along else pair[::-1] for pair in pairs), [along, 1 - along])


@gluon.constexpr_function
def plain(along: int = 1) -> gl.SwizzledSharedLayout:
    return gl.SwizzledSharedLayout(1, 1, 1, [along, 1 - along])


@gluon.jit
def fetch(
    x: Matrix,
    top: gl.tensor,
    left: gl.tensor,
    ROWS: gl.constexpr,
    COLS: gl.constexpr,
    VECTOR: gl.constexpr,
    ALONG: gl.constexpr = 1,
) -> gl.tensor:
    """A tile from global memory into registers, VECTOR elements a load."""
    LAYOUT: gl.constexpr = coalesced(ROWS, COLS, VECTOR, gl.num_warps(), ALONG)
    rows = top + gl.arange(0, ROWS, gl.SliceLayout(1, LAYOUT))
    return load_tile(x, rows, left + gl.arange(0, COLS, gl.SliceLayout(0, LAYOUT)))


@gluon.jit
def put(x: Matrix, top: gl.tensor, left: gl.tensor, tile: gl.tensor) -> None:
    """A tile from registers to global memory, in the layout that it has."""
    store_at(x, *positions(top, left, tile), tile)


@gluon.jit
def positions(top: gl.tensor, left: gl.tensor, tile: gl.tensor) -> tuple[gl.tensor, gl.tensor]:
    rows = top + gl.arange(0, tile.shape[0], gl.SliceLayout(1, tile.type.layout))
    cols = left + gl.arange(0, tile.shape[1], gl.SliceLayout(0, tile.type.layout))
    return rows[:, None], cols[None, :]


@gluon.jit
def put_in_vectors(x: Matrix, top: gl.tensor, left: gl.tensor, acc: gl.tensor) -> None:
    """Tensor cores leave a thread two neighbours in a row. With eight, its stores are wide."""
    WIDE: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [gl.num_warps(), 1], [1, 0])
    put(x, top, left, gl.convert_layout(acc.to(x.data.dtype.element_ty), WIDE))

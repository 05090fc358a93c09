"""For Gluon: the accumulators of a swapped tile in chunks of rows, which can be stored one by one.

They hold the tile's transpose: their first dimension runs along the columns of C.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from .gluon_pipeline import wgmma_layout
from .matrix import Matrix, store_at

CHUNK_ROWS = gl.constexpr(32)


@gluon.jit
def chunks_of(acc: gl.tensor, SIZE: gl.constexpr = CHUNK_ROWS) -> gl.tuple:
    """This only renames registers."""
    ROWS: gl.constexpr = acc.shape[1]
    if ROWS <= SIZE:
        return (gl.convert_layout(acc, wgmma_layout(ROWS, gl.num_warps()), assert_trivial=True),)
    else:
        upper, lower = acc.reshape(acc.shape[0], 2, ROWS // 2).permute(0, 2, 1).split()
        return chunks_of(upper, SIZE) + chunks_of(lower, SIZE)


@gluon.jit
def ready_to_store(
    chunk: gl.tensor, top: gl.tensor, left: gl.tensor, dtype: gl.constexpr, IN_VECTORS: gl.constexpr
) -> gl.tuple:
    """Its rows, its columns and its rounded values, in a layout whose stores are coalesced."""
    values = chunk.to(dtype)
    GROUPS: gl.constexpr = gl.num_warps() // 4
    if values.dtype != gl.float32:  # in fp32, a warp's stores already fill whole sectors
        if IN_VECTORS:
            values = gl.convert_layout(
                values, gl.BlockedLayout([8, 1], [8, 4], [GROUPS, 4], [0, 1])
            )
        else:  # a warp with whole rows needs few addresses
            values = gl.convert_layout(
                values, gl.BlockedLayout([1, 1], [32, 1], [GROUPS, 4], [0, 1])
            )
    rows = top + gl.arange(0, values.shape[1], gl.SliceLayout(0, values.type.layout))
    cols = left + gl.arange(0, values.shape[0], gl.SliceLayout(1, values.type.layout))
    return rows[None, :], cols[:, None], values


@gluon.jit
def store_chunk(c: Matrix, top: gl.tensor, left: gl.tensor, chunk: gl.tensor) -> None:
    store_at(c, *ready_to_store(chunk, top, left, c.data.dtype.element_ty, True))

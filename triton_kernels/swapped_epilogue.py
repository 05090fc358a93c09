"""One Gluon warpgroup's way out for its 64 columns of a swapped tile, 32 rows at a time.

Sums are transposed here: their first dimension runs along the columns of C.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import tma

from .fusion import Output, activate, bias_at, laid_out_like
from .gluon_pipeline import advance, sums_layout
from .matrix import store_at

CHUNK_ROWS = gl.constexpr(32)


@gluon.jit
def chunks_of(sums: gl.tensor) -> gl.tuple:
    """This only renames registers."""
    ROWS: gl.constexpr = sums.shape[1]
    if ROWS <= CHUNK_ROWS:
        return (gl.convert_layout(sums, sums_layout(ROWS), assert_trivial=True),)
    else:
        upper, lower = sums.reshape(64, 2, ROWS // 2).permute(0, 2, 1).split()
        return chunks_of(upper) + chunks_of(lower)


@gluon.jit
def place_of(c: Output, top: gl.tensor, left: gl.tensor) -> gl.tuple:
    """All that `send` needs to know of a tile."""
    cols = left + gl.arange(0, 64, gl.SliceLayout(1, sums_layout(CHUNK_ROWS)))
    return top, left, 0.0 if c.bias is None else bias_at(c.bias, cols, c.cols)


@gluon.jit
def send(
    c: Output,
    exits: gl.tuple,
    turn: gl.tensor,
    place: gl.tuple,
    CHUNK: gl.constexpr,
    sums: gl.tensor,
    ALIGNED_OUTPUT: gl.constexpr,
) -> gl.tensor:
    """`turn` is the buffer to use. Returns the next."""
    c_map, kept_map, buffers = exits
    top, left, bias = place
    top += CHUNK * CHUNK_ROWS
    if c.bias is not None:
        sums += gl.convert_layout(bias, gl.SliceLayout(1, sums.type.layout))[:, None]

    if c_map is None:
        if c.preactivation is not None:
            _store(c, c.preactivation, top, left, sums, ALIGNED_OUTPUT)
        _store(c, c.data, top, left, activate(sums, c.activation), ALIGNED_OUTPUT)
    else:
        if kept_map is not None:
            turn = _store_by_tma(kept_map, buffers, turn, top, left, sums)
        turn = _store_by_tma(c_map, buffers, turn, top, left, activate(sums, c.activation))
    return turn


@gluon.jit
def _store(
    c: Output,
    data: gl.tensor,
    top: gl.tensor,
    left: gl.tensor,
    sums: gl.tensor,
    ALIGNED: gl.constexpr,
) -> None:
    values = sums.to(data.dtype.element_ty)
    if values.dtype != gl.float32:  # in fp32, a warp's stores already fill whole sectors
        if ALIGNED:
            values = gl.convert_layout(values, gl.BlockedLayout([8, 1], [8, 4], [1, 4], [0, 1]))
        else:
            values = gl.convert_layout(values, gl.BlockedLayout([1, 1], [32, 1], [2, 2], [0, 1]))
    rows = top + gl.arange(0, values.shape[1], gl.SliceLayout(0, values.type.layout))
    cols = left + gl.arange(0, 64, gl.SliceLayout(1, values.type.layout))
    store_at(laid_out_like(c, data, ALIGNED), rows[None, :], cols[:, None], values)


@gluon.jit
def _store_by_tma(
    c: tma.tensor_descriptor,
    buffers: gl.shared_memory_descriptor,
    turn: gl.tensor,
    top: gl.tensor,
    left: gl.tensor,
    sums: gl.tensor,
) -> gl.tensor:
    BUFFERS: gl.constexpr = buffers.shape[0]
    tma.store_wait(BUFFERS - 1)
    buffers.index(turn).permute((1, 0)).store(sums.to(c.dtype))
    hopper.fence_async_shared()
    tma.async_copy_shared_to_global(c, [top, left], buffers.index(turn))
    return advance(turn, turn, BUFFERS)[0]

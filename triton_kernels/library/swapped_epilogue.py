"""The fused epilogue for a Gluon warpgroup's 64 columns of a swapped tile, a chunk at a time."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import tma

from ..compat import tma_store
from ..include.chunks import CHUNK_ROWS, ready_to_store
from ..include.gluon_pipeline import advance, wgmma_layout
from ..include.matrix import store_at
from .activations import activate
from .epilogue import Epilogue, bias_at, combine, laid_out_like


@gluon.jit
def place_of(c: Epilogue, top: gl.tensor, left: gl.tensor) -> gl.tuple:
    """All that `finish_chunk` needs to know of a tile."""
    cols = left + gl.arange(0, 64, gl.SliceLayout(1, wgmma_layout(CHUNK_ROWS)))
    return top, left, 0.0 if c.bias is None else bias_at(c, cols)


@gluon.jit
def finish_chunk(
    c: Epilogue,
    stores: gl.tuple,
    turn: gl.tensor,
    place: gl.tuple,
    CHUNK: gl.constexpr,
    accs: gl.tuple,
    ALIGNED_OUTPUT: gl.constexpr,
) -> gl.tensor:
    """Of the product's accumulators, or of the gate's and `up`'s. `turn` is the buffer to use.
    Returns the next.
    """
    maps, buffers = stores
    top, left, bias = place
    top += CHUNK * CHUNK_ROWS
    acc = accs[0]
    LAYOUT: gl.constexpr = acc.type.layout
    if c.bias is not None:
        acc += gl.convert_layout(bias, gl.SliceLayout(1, LAYOUT))[:, None]
    where = buffers, top, left
    if c.preactivation is not None:
        turn = _store(c, c.preactivation, maps[1], where, turn, acc, ALIGNED_OUTPUT)
    acc = activate(acc, c.activation)
    if len(accs) == 2:
        if c.up is not None:
            turn = _store(c, c.up, maps[2], where, turn, accs[1], ALIGNED_OUTPUT)
        acc *= accs[1]
    else:
        rows = top + gl.arange(0, acc.shape[1], gl.SliceLayout(0, LAYOUT))
        cols = left + gl.arange(0, 64, gl.SliceLayout(1, LAYOUT))
        acc = combine(c, rows[None, :], cols[:, None], acc)
    return _store(c, c.data, maps[0], where, turn, acc, ALIGNED_OUTPUT)


@gluon.jit
def _store(
    c: Epilogue,
    data: gl.tensor,
    tensor_map: tma.tensor_descriptor,
    where: gl.tuple,
    turn: gl.tensor,
    acc: gl.tensor,
    ALIGNED: gl.constexpr,
) -> gl.tensor:
    buffers, top, left = where
    if tensor_map is None:
        rows, cols, values = ready_to_store(acc, top, left, data.dtype.element_ty, ALIGNED)
        store_at(laid_out_like(c, data, ALIGNED), rows, cols, values)
    else:
        turn = _store_by_tma(tensor_map, buffers, turn, top, left, acc)
    return turn


@gluon.jit
def _store_by_tma(
    c: tma.tensor_descriptor,
    buffers: gl.shared_memory_descriptor,
    turn: gl.tensor,
    top: gl.tensor,
    left: gl.tensor,
    acc: gl.tensor,
) -> gl.tensor:
    BUFFERS: gl.constexpr = buffers.shape[0]
    tma.store_wait(BUFFERS - 1)
    buffers.index(turn).permute((1, 0)).store(acc.to(c.dtype))
    hopper.fence_async_shared()
    tma_store(c, [top, left], buffers.index(turn))
    return advance(turn, turn, BUFFERS)[0]

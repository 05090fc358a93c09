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
from .epilogue import Epilogue, bias_at, laid_out_like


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
    acc: gl.tensor,
    ALIGNED_OUTPUT: gl.constexpr,
) -> gl.tensor:
    """`turn` is the buffer to use. Returns the next."""
    c_map, preactivation_map, buffers = stores
    top, left, bias = place
    top += CHUNK * CHUNK_ROWS
    if c.bias is not None:
        acc += gl.convert_layout(bias, gl.SliceLayout(1, acc.type.layout))[:, None]

    if c_map is None:
        if c.preactivation is not None:
            _store(c, c.preactivation, top, left, acc, ALIGNED_OUTPUT)
        _store(c, c.data, top, left, activate(acc, c.activation), ALIGNED_OUTPUT)
    else:
        if preactivation_map is not None:
            turn = _store_by_tma(preactivation_map, buffers, turn, top, left, acc)
        turn = _store_by_tma(c_map, buffers, turn, top, left, activate(acc, c.activation))
    return turn


@gluon.jit
def _store(
    c: Epilogue,
    data: gl.tensor,
    top: gl.tensor,
    left: gl.tensor,
    acc: gl.tensor,
    ALIGNED: gl.constexpr,
) -> None:
    rows, cols, values = ready_to_store(acc, top, left, data.dtype.element_ty, ALIGNED)
    store_at(laid_out_like(c, data, ALIGNED), rows, cols, values)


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

"""The fused epilogue for a Gluon warpgroup's strip, a chunk at a time.

A chunk's first dimension runs across the strip: along 64 columns of C if the tile is swapped, and
otherwise along 64 rows.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import tma

from ..compat import tma_store
from ..include.chunks import ready_to_store
from ..include.gluon_pipeline import advance, wgmma_layout
from ..include.matrix import Matrix, store_at
from .activations import activate
from .cluster import ptx
from .epilogue import Epilogue, bias_at, combine, laid_out_like


@gluon.jit
def place_of(
    c: Epilogue, corner: gl.tuple, strip: gl.tensor, LENGTH: gl.constexpr, C: gl.constexpr
) -> gl.tuple:
    """All that `finish_chunk` needs to know of that strip of the tile. The bias is read early, into
    few registers.
    """
    top, left = corner
    biases: gl.tuple = ()
    if C.SWAPPED:
        left += 64 * strip
        if c.bias is not None:
            biases = (
                bias_at(c, left + gl.arange(0, 64, gl.SliceLayout(1, wgmma_layout(C.CHUNK)))),
            )
    else:
        top += 64 * strip
        if c.bias is not None:
            lanes = gl.arange(0, 32, gl.BlockedLayout([1], [32], [4], [0]))
            for start in gl.static_range(0, LENGTH, C.CHUNK):
                biases += (bias_at(c, left + min(start, LENGTH - C.CHUNK) + lanes),)
    return top, left, biases


@gluon.jit
def finish_chunk(
    c: Epilogue,
    stores: gl.tuple,
    turn: gl.tensor,
    place: gl.tuple,
    CHUNK: gl.constexpr,
    accs: gl.tuple,
    C: gl.constexpr,
) -> gl.tensor:
    """Of the product's accumulators, or of the gate's and `up`'s. `turn` is the buffer to use.
    Returns the next.
    """
    result, maps, buffers = stores
    top, left, biases = place
    if maps[0] is None or c.residual is not None or c.up is not None:
        top = ptx(
            "mov.b32 $0, $1;", (top,)
        )  # or all addresses would be worked out ahead, and spill
    acc = accs[0]
    LAYOUT: gl.constexpr = acc.type.layout
    START: gl.constexpr = min(CHUNK * C.CHUNK, C.LENGTH - C.CHUNK)  # the last may overlap
    across = gl.arange(0, 64, gl.SliceLayout(1, LAYOUT))[:, None]
    along = gl.arange(0, acc.shape[1], gl.SliceLayout(0, LAYOUT))
    if C.SWAPPED:
        top += START
        rows, cols = top + along[None, :], left + across
        if c.bias is not None:
            acc += gl.convert_layout(biases[0], gl.SliceLayout(1, LAYOUT))[:, None]
    else:
        left += START
        rows, cols = top + across, left + along[None, :]
        if c.bias is not None:
            acc += _from_lanes(biases[CHUNK], along)[None, :]
    where = buffers, top, left
    if c.preactivation is not None:
        turn = _store(c, c.preactivation, maps[1], where, turn, acc, C)
    acc = activate(acc, c.activation)
    if len(accs) == 2:
        if c.up is not None:
            turn = _store(c, c.up, maps[2], where, turn, accs[1], C)
        acc *= accs[1]
    else:
        acc = combine(c, rows, cols, acc)
    return _store(c, result, maps[0], where, turn, acc, C)


@gluon.jit
def _from_lanes(x: gl.tensor, lanes: gl.tensor) -> gl.tensor:
    """Of 32 values, one in each lane."""
    return gl.gather(x, lanes, 0)


@gluon.jit
def _store(
    c: Epilogue,
    data: gl.tensor,
    tensor_map: tma.tensor_descriptor,
    where: gl.tuple,
    turn: gl.tensor,
    acc: gl.tensor,
    C: gl.constexpr,
) -> gl.tensor:
    buffers, top, left = where
    if tensor_map is None:
        dtype: gl.constexpr = data.dtype.element_ty
        to = laid_out_like(c, data, C.ALIGNED_OUTPUT)
        if not C.SWAPPED:
            rows, cols, values = _in_vectors(acc.to(dtype), top)
            to = _from_corner(to, 0, left)
        elif C.ALIGNED_OUTPUT or dtype == gl.float32:
            rows, cols, values = ready_to_store(acc, top, left, dtype, C.ALIGNED_OUTPUT)
        else:
            rows, cols, values = ready_to_store(acc, 0, 0, dtype, False)
            to = _from_corner(to, top, left)
        store_at(to, rows, cols, values)
    else:
        BUFFERS: gl.constexpr = buffers.shape[0]
        tma.store_wait(BUFFERS - 1)
        buffer = buffers.index(turn)
        (buffer.permute((1, 0)) if C.SWAPPED else buffer).store(acc.to(tensor_map.dtype))
        hopper.fence_async_shared()
        tma_store(tensor_map, [top, left], buffer)
        turn = advance(turn, turn, BUFFERS)[0]
    return turn


@gluon.jit
def _from_corner(x: Matrix, top: gl.tensor, left: gl.tensor) -> Matrix:
    """A thread's offsets in it are the same for every chunk."""
    data = x.data + gl.cast(top, gl.int64) * x.row_stride + left
    return Matrix(data, x.rows - top, x.cols - left, x.row_stride, x.col_stride)


@gluon.jit
def _in_vectors(values: gl.tensor, top: gl.tensor) -> gl.tuple:
    """As `ready_to_store`, for a chunk that is not swapped."""
    LANES: gl.constexpr = values.shape[1] // 8
    if values.dtype != gl.float32:
        LAYOUT: gl.constexpr = gl.BlockedLayout([1, 8], [32 // LANES, LANES], [4, 1], [1, 0])
        values = gl.convert_layout(values, LAYOUT)
    rows = top + gl.arange(0, 64, gl.SliceLayout(1, values.type.layout))
    cols = gl.arange(0, values.shape[1], gl.SliceLayout(0, values.type.layout))
    return rows[:, None], cols[None, :], values

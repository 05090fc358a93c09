"""16-bit inputs off Hopper, from 32 rows up: CUDA's loop of cp.async and mma.sync, with split-K.

It is in Gluon, which can keep a slice's fragments across the barrier. After `tl.dot`'s barrier,
the tensor cores wait for the step's first fragments.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy, mma_v2

from ..compat import cp_async
from ..core.plan import Plan, needs, schedules
from ..core.select import warp_tiles
from ..core.select.warp_cost import Loop
from ..core.select.warp_model import WarpModel
from ..gemm.s11_swizzled_shared import swizzled
from ..gemm.s20_split_k import own_split, partial_sums
from ..include.layouts import coalesced, fetch, positions, put
from ..include.matrix import Matrix
from ..runtime import TritonCall, triton_kernel
from .epilogue import Epilogue, finish
from .fitted_dot import first_slab, fitted_calls, whole


@gluon.jit
def _loader(
    x: Matrix,
    first: gl.tensor,
    k: gl.tensor,
    SIDE: gl.constexpr,
    K_MAJOR: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    """Rows past the edge repeat the first ones, since a mask would cost each copy instructions."""
    LAYOUT: gl.constexpr = coalesced(SIDE, C.BK, C.VECTOR, gl.num_warps(), K_MAJOR)
    sides = first + gl.arange(0, SIDE, gl.SliceLayout(1, LAYOUT))
    if K_MAJOR:
        sides = gl.where(sides < x.rows, sides, 0)
    else:
        sides = gl.where(sides < whole(x.rows, C), sides, sides % C.VECTOR)
    ks = gl.arange(0, C.BK, gl.SliceLayout(0, LAYOUT))[None, :]
    pointers, _, stride = first_slab(x, sides[:, None], k + ks, K_MAJOR, C)
    return pointers, ks, gl.to_tensor(stride).to(gl.int64)


@gluon.jit
def _start_copies(
    rings: gl.tuple,
    loaders: gl.tuple,
    slot: gl.tensor,
    step: gl.tensor,
    depth: gl.tensor,
    C: gl.constexpr,
) -> None:
    """Past `depth`, zeros arrive."""
    for i in gl.static_range(2):
        pointers, ks, stride = loaders[i]
        cp_async(rings[i].index(slot), pointers + step * stride, ks < depth - step * C.BK)
    async_copy.commit_group()


@gluon.jit
def _multiply(
    x: Matrix, y: Matrix, top: gl.tensor, left: gl.tensor, part: gl.tuple, C: gl.constexpr
) -> gl.tensor:
    """Those rows of x, by those rows of y transposed."""
    split, begin, end, k = part
    depth = gl.minimum(k - begin * C.BK, (end - begin) * C.BK)
    TYPE: gl.constexpr = x.data.dtype.element_ty
    ACC: gl.constexpr = gl.NVMMADistributedLayout([2, 0], [C.BM // C.WM, C.BN // C.WN], [16, 8])
    FIRST: gl.constexpr = gl.DotOperandLayout(0, ACC, 2)
    SECOND: gl.constexpr = gl.DotOperandLayout(1, ACC, 2)

    # The loop multiplies each slice one turn late. Its first turn gets what is left of K.
    if C.RAGGED_K:
        rest = gl.where(split == 0, k, x.cols)
        first = gl.convert_layout(fetch(x, top, rest, C.BM, 16, 1), FIRST)
        second = gl.convert_layout(fetch(y, left, rest, C.BN, 16, 1).permute(1, 0), SECOND)
    else:
        first, second = gl.zeros((C.BM, 16), TYPE, FIRST), gl.zeros((16, C.BN), TYPE, SECOND)

    X_SLAB: gl.constexpr = swizzled(C.BM, C.BK, 1 - C.A_TRANSPOSED)
    Y_SLAB: gl.constexpr = swizzled(C.BN, C.BK, C.B_TRANSPOSED)
    x_ring = gl.allocate_shared_memory(TYPE, [C.STAGES, C.BM, C.BK], X_SLAB)
    y_ring = gl.allocate_shared_memory(TYPE, [C.STAGES, C.BN, C.BK], Y_SLAB)
    loaders = (
        _loader(x, top, begin * C.BK, C.BM, 1 - C.A_TRANSPOSED, C),
        _loader(y, left, begin * C.BK, C.BN, C.B_TRANSPOSED, C),
    )
    for ahead in gl.static_range(C.STAGES - 1):
        _start_copies((x_ring, y_ring), loaders, ahead, ahead, depth, C)

    acc = gl.zeros((C.BM, C.BN), gl.float32, ACC)
    read, write = 0, C.STAGES - 1
    for step in range(end - begin):
        async_copy.wait_group(C.STAGES - 2)
        _start_copies((x_ring, y_ring), loaders, write, step + C.STAGES - 1, depth, C)
        x_slab, y_slab = x_ring.index(read), y_ring.index(read).permute((1, 0))
        for i in gl.static_range(0, C.BK, 16):
            loaded = x_slab.slice(i, 16, dim=1).load(FIRST), y_slab.slice(i, 16, dim=0).load(SECOND)
            acc = mma_v2(first, second, acc)
            first, second = loaded
        read, write = gl.where(read == C.STAGES - 1, 0, read + 1), read
    async_copy.wait_group(0)  # zeros may still be on their way into the ring
    return mma_v2(first, second, acc)


@gluon.jit
def gemm_multistage_mma(
    a: Matrix, b: Matrix, c: Epilogue, partials: gl.tensor, C: gl.constexpr
) -> None:
    k = whole(a.cols - (C.VECTOR - 1), C)
    row, col, split, begin, end = own_split(c, gl.cdiv(k, C.BK), C.BM, C.BN, C.GROUP_M)
    top, left = row * C.BM, col * C.BN
    w = Matrix(b.data, b.cols, b.rows, b.col_stride, b.row_stride)
    acc = _multiply(a, w, top, left, (split, begin, end, k), C)
    if partials is None:
        if not C.FUSES:  # rounding first halves what passes through shared memory
            acc = acc.to(c.data.dtype.element_ty)
        tile = gl.convert_layout(acc, coalesced(C.BM, C.BN, C.VECTOR, gl.num_warps()))
        finish(c, *positions(top, left, tile), tile, C.ALIGNED_OUTPUT)
    else:
        put(partial_sums(partials, c, split), top, left, acc)


def _calls(plan: Plan) -> list[TritonCall]:
    wm, wn = warp_tiles.warp_tile(plan.config.bm, plan.config.bn, plan.config.warps, True)
    fuses = int(bool(plan.problem.epilogue.parts))
    return fitted_calls(gemm_multistage_mma, plan, WM=wm, WN=wn, FUSES=fuses)


MULTISTAGE_MMA = triton_kernel(
    gemm_multistage_mma,
    needs.FITTED_DOT,
    WarpModel("triton.multistage_mma", warp_tiles.gluon_mma_tiles, loop=Loop(on_tensor_cores=True)),
    schedule=schedules.split_k_if_split,
    calls=_calls,
)

"""Batches and groups in 16 bits on Hopper: persistent and warp-specialized, with swapped operands
and PDL. The tiles of all products make one sequence.

Rows lie along wgmma's free dimension, so a group's last tile is only as high as it must be.
"""

from dataclasses import replace

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..compat import tma_load, tma_store
from ..core.plan import Plan, needs, schedules
from ..core.plan.batches import LONGEST_GROUP, Batch, batch_of, views_of
from ..core.select import waves
from ..core.select.heuristics import POWERS_OF_TWO
from ..include.chunks import CHUNK_ROWS, chunks_of, ready_to_store
from ..include.dependent_launch import await_earlier_kernels
from ..include.gluon_pipeline import (
    advance,
    new_barriers,
    new_slabs,
    release,
    swizzled_descriptor,
    transposed_if,
    wgmma_layout,
)
from ..include.matrix import Matrix, store_at
from ..include.tile_order import grouped_order
from ..include.tma import Descriptor
from ..runtime import TritonCall, call, triton_kernel
from .batch import Cursor, Product, before_the_groups, find_product, narrowed
from .edge_tiles import corner_inside
from .partitions import keep_apart

_LOWEST = gl.constexpr(32)
"""A group's tile is this high, times a power of two."""
_LONGEST = gl.constexpr(LONGEST_GROUP)


@gluon.jit
def _find(index: gl.tensor, cursor: Cursor, whole: gl.tuple, C: gl.constexpr) -> gl.tuple:
    _, sizes, batch = whole
    return find_product(index, cursor, batch, sizes, C)


@gluon.jit
def _place(product: Product, c: Matrix, C: gl.constexpr) -> gl.tuple:
    """The tile's top, left and height."""
    down, across = gl.cdiv(product.m, C.BM), gl.cdiv(c.cols, C.BN)
    row, col = grouped_order(product.tile, down, across, C.GROUP_M)
    top, left = corner_inside(row, col, c, C.BM, C.BN, C.A_TRANSPOSED)
    height = gl.to_tensor(C.BM)
    if C.GROUPS_ROWS:
        # Over several waves, unequal tiles would drift apart, and share less through the L2. The
        # last then moves back inside, because the TMA is slow to fill rows with zeros.
        is_long = (down > 2) & (down * across > gl.num_programs(0))
        top = min(row * C.BM, gl.where(is_long, product.m - C.BM, product.m))
        rows = product.m - top
        for halvings in gl.static_range(1, C.HEIGHTS):
            height = gl.where(rows <= C.BM >> halvings, C.BM >> halvings, height)
    return top, left, height


@gluon.jit
def _window(
    product: Product, strides: gl.tuple, rows: gl.tensor, IN_GROUP: gl.constexpr
) -> gl.tuple:
    """Where a matrix starts in its tensor map: three indices and a row. See `tensor_map_of`."""
    if IN_GROUP:
        return 0, _LONGEST, product.first + rows, _LONGEST - rows
    else:
        window: gl.tuple = ()
        for i in gl.static_range(3):
            window += (gl.where(strides[i] != 0, product.indices[i], 0),)
        return window[0], window[1], window[2], 0


@gluon.jit
def _at(window: gl.tuple, top: gl.tensor, left: gl.tensor, TRANSPOSED: gl.constexpr) -> gl.tuple:
    row, col = (left, top) if TRANSPOSED else (top, left)
    return window[0], window[1], window[2], window[3] + row, col


@gluon.jit
def _new_boxes(x: tma.tensor_descriptor, COUNT: gl.constexpr) -> gl.shared_memory_descriptor:
    SHAPE: gl.constexpr = [COUNT, 1, 1, 1, x.block_shape[3], x.block_shape[4]]
    return gl.allocate_shared_memory(x.dtype, SHAPE, x.layout)


@gluon.jit
def _as_matrix(box: gl.shared_memory_descriptor) -> gl.shared_memory_descriptor:
    return box if box.rank == 2 else box.reshape((box.shape[3], box.shape[4]))


@gluon.jit
def _produce(pipeline: gl.tuple, maps: gl.tuple, whole: gl.tuple, C: gl.constexpr) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    c, _, batch = whole
    slot, phase, index = 0, 0, gl.program_id(0)
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    product, cursor = _find(index, before_the_groups(), whole, C)
    while product.exists:
        top, left, height = _place(product, c, C)
        a = _window(product, batch.a_strides, product.k, C.GROUPS_K)
        b = _window(product, batch.b_strides, product.k, C.GROUPS_K)
        for k in range(0, product.k, C.BK):
            mbarrier.wait(empty.index(slot), phase ^ 1)
            landed, slab = full.index(slot), a_slabs.index(slot)
            for halvings in gl.static_range(C.HEIGHTS):
                is_own = height == C.BM >> halvings
                mbarrier.expect(landed, ((C.BM >> halvings) + C.BN) * C.BK * 2, pred=is_own)
            for group in gl.static_range(len(b_slabs)):
                of_b = _at(b, k, left + 64 * group, C.B_TRANSPOSED)
                tma_load(maps[1], of_b, landed, b_slabs[group].index(slot))
            place = (product.first + top, k) if C.GROUPS_ROWS else _at(a, top, k, C.A_TRANSPOSED)
            tma_load(maps[0], place, landed, slab, pred=height == C.BM)
            if C.HEIGHTS > 1:
                for row in gl.static_range(0, C.BM // 2, _LOWEST):
                    box, is_own = slab.slice(row, _LOWEST), (row < height) & (height < C.BM)
                    tma_load(maps[2], (product.first + top + row, k), landed, box, pred=is_own)
            slot, phase = advance(slot, phase, C.STAGES)
        index += gl.num_programs(0)
        product, cursor = _find(index, cursor, whole, C)


@gluon.jit
def _multiply(
    pipeline: gl.tuple,
    ring: gl.tuple,
    depth: gl.tensor,
    HEIGHT: gl.constexpr,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    a_slabs, b_slabs, full, empty = pipeline
    slot, phase = ring
    previous_slot = 0  # not `slot`: Triton 3.6 would miss that the loop changes it
    acc = hopper.warpgroup_mma_init(gl.zeros((64, HEIGHT), gl.float32, wgmma_layout(HEIGHT)))
    for k in range(0, depth, C.BK):
        mbarrier.wait(full.index(slot), phase)
        a = _as_matrix(a_slabs.index(slot))
        a = transposed_if(a if HEIGHT == C.BM else a.slice(0, HEIGHT), not C.A_TRANSPOSED)
        b = transposed_if(_as_matrix(b_slabs[GROUP].index(slot)), not C.B_TRANSPOSED)
        acc = hopper.warpgroup_mma(b, a, acc, is_async=True)
        acc = hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(1, (acc,)))
        release(empty, previous_slot, k > 0)
        previous_slot = slot
        slot, phase = advance(slot, phase, C.STAGES)
    sums = hopper.warpgroup_mma_wait(0, (acc,))
    release(empty, previous_slot, depth > 0)
    return sums, (slot, phase)


@gluon.jit
def _store(
    stores: gl.tuple,
    turn: gl.tensor,
    whole: gl.tuple,
    product: Product,
    corner: gl.tuple,
    sums: gl.tensor,
    C: gl.constexpr,
) -> gl.tensor:
    """`turn` is the buffer to use. Returns the next."""
    c_map, buffers = stores
    c, _, batch = whole
    top, left = corner
    chunks = chunks_of(sums)
    for i in gl.static_range(len(chunks)):
        row = top + CHUNK_ROWS * i
        if c_map is None:
            first = product.first if C.GROUPS_ROWS else 0
            own = narrowed(c, product, batch.c_strides, (first, 0), (product.m, c.cols))
            store_at(own, *ready_to_store(chunks[i], row, left, c.data.dtype.element_ty, False))
        else:
            tma.store_wait(buffers.shape[0] - 1)
            _as_matrix(buffers.index(turn)).permute((1, 0)).store(chunks[i].to(c_map.dtype))
            hopper.fence_async_shared()
            window = _window(product, batch.c_strides, product.m, C.GROUPS_ROWS)
            tma_store(c_map, _at(window, row, left, False), buffers.index(turn))
            turn = advance(turn, turn, buffers.shape[0])[0]
    return turn


@gluon.jit
def _consume(
    pipeline: gl.tuple,
    c_map: tma.tensor_descriptor,
    whole: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    stores = c_map, None if c_map is None else _new_boxes(c_map, 4)
    ring, turn, index = (gl.to_tensor(0), gl.to_tensor(0)), gl.to_tensor(0), gl.program_id(0)
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    product, cursor = _find(index, before_the_groups(), whole, C)
    while product.exists:
        top, left, height = _place(product, whole[0], C)
        for halvings in gl.static_range(C.HEIGHTS):
            if height == C.BM >> halvings:
                sums, ring = _multiply(pipeline, ring, product.k, C.BM >> halvings, GROUP, C)
                turn = _store(stores, turn, whole, product, (top, left + 64 * GROUP), sums, C)
        index += gl.num_programs(0)
        product, cursor = _find(index, cursor, whole, C)
    if c_map is not None:
        tma.store_wait(0)
    keep_apart(GROUP)


@gluon.jit
def gemm_batched_tiles(
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    c_map: tma.tensor_descriptor,
    a_rows: tma.tensor_descriptor,
    c: Matrix,
    k: gl.tensor,
    batch: Batch,
    C: gl.constexpr,
) -> None:
    GROUPS: gl.constexpr = C.BN // 64
    a_slabs = new_slabs(a, C.STAGES) if C.GROUPS_ROWS else _new_boxes(a, C.STAGES)
    b_slabs = [_new_boxes(x, C.STAGES) for x in (b, b)[:GROUPS]]
    pipeline = a_slabs, b_slabs, new_barriers(C.STAGES, 1), new_barriers(C.STAGES, GROUPS)
    whole = c, (c.rows, k, gl.cdiv(c.cols, C.BN)), batch
    gl.warp_specialize(
        [
            (_consume, (pipeline, c_map, whole, 0, C)),
            (_produce, (pipeline, (a, b, a_rows), whole, C)),
            (_consume, (pipeline, c_map, whole, 1, C)),
        ][: 1 + GROUPS],
        worker_num_warps=[1, 4][:GROUPS],
        worker_num_regs=[56, 224][:GROUPS],
    )


def _calls(plan: Plan) -> list[TritonCall]:
    config, problem, aligned = plan.config, plan.problem, plan.problem.c.is_whole_vectors
    rows = _LOWEST.value if problem.row_groups else config.bm
    a_rows = (
        Descriptor(problem.a, (rows, config.bk), swizzled_descriptor) if rows < config.bm else None
    )
    boxes = (config.bm, config.bk), (config.bk, 64), (min(config.bm, CHUNK_ROWS.value), 64)
    a, b, c = (
        Descriptor(x, box, swizzled_descriptor, view)
        for x, box, view in zip(problem.operands, boxes, views_of(problem), strict=True)
    )
    a = replace(a, view="matrix") if problem.row_groups else a  # later rows are never stored
    by_tma = aligned and problem.c.dtype.itemsize == 2
    arguments = (
        a,
        b,
        c if by_tma else None,
        a_rows,
        Matrix.of(problem.c),
        problem.k,
        batch_of(problem),
    )
    heights = (config.bm // rows).bit_length()
    return [call(gemm_batched_tiles, plan, *arguments, WARPS=4, HEIGHTS=heights)]


BATCHED_TILES = triton_kernel(
    gemm_batched_tiles,
    needs.TMA_BATCHES,
    waves.batched_tiles(POWERS_OF_TWO, multicasts=False),
    schedule=schedules.over_a_batch,
    calls=_calls,
)

"""FP8 on Hopper: persistent and warp-specialized, with PDL.

The operands are not swapped, so that a thread's sums lie in two rows, and need two block scales.
With few rows the tile is narrow instead, which fills the GPU without splitting K.

wgmma keeps FP8's sums in fewer bits than fp32, so each step's are promoted, a piece of the tile at
a time. Meanwhile the other warpgroup has the tensor cores.
"""

from dataclasses import replace

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..compat import cp_async, tma_load, tma_store
from ..core.plan import Plan, needs, schedules
from ..core.select import waves
from ..include.chunks import chunks_of
from ..include.dependent_launch import await_earlier_kernels
from ..include.gluon_pipeline import (
    advance,
    new_barriers,
    new_slabs,
    release,
    swizzled_descriptor,
    wgmma_layout,
)
from ..include.layouts import put_in_vectors
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order
from ..include.tma import Descriptor
from ..runtime import TritonCall, call, triton_kernel
from .partitions import keep_apart, meet
from .scales import SCALE_BLOCK, Scales, finish_scaled, load_factors, place_in

_CHUNK_COLS = gl.constexpr(64)


@gluon.jit
def _corner(index: gl.tensor, c: Matrix, grid: gl.tuple, C: gl.constexpr) -> gl.tuple:
    """The last row of tiles moves back inside, because the TMA is slow to fill rows with zeros."""
    row, col = grouped_order(index, grid[0], grid[1], C.GROUP_M)
    return min(row * C.BM, max(c.rows - C.BM, 0)), col * C.BN


@gluon.jit
def _produce(
    pipeline: gl.tuple, maps: gl.tuple, c: Matrix, grid: gl.tuple, C: gl.constexpr
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    a, b = maps
    ROWS: gl.constexpr = a.block_shape[0]
    slot, phase = 0, 0
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    for index in range(gl.program_id(0), grid[0] * grid[1], gl.num_programs(0)):
        top, left = _corner(index, c, grid, C)
        for k in range(0, grid[2] * C.BK, C.BK):
            mbarrier.wait(empty.index(slot), phase ^ 1)
            landed = full.index(slot)
            mbarrier.expect(landed, (len(a_slabs) * ROWS + C.BN) * C.BK)
            for i in gl.static_range(len(b_slabs)):
                tma_load(b, (left + i * b.block_shape[0], k), landed, b_slabs[i].index(slot))
            for i in gl.static_range(len(a_slabs)):
                slab = a_slabs[i].index(slot)
                tma_load(a, (top + 64 * i, k), landed, slab if ROWS == 64 else slab.slice(0, ROWS))
            slot, phase = advance(slot, phase, C.STAGES)


@gluon.jit
def _fetch_scales(
    pipeline: gl.tuple,
    fetched: gl.tuple,
    scales: Scales,
    c: Matrix,
    grid: gl.tuple,
    C: gl.constexpr,
) -> None:
    """cp.async takes the scales in any layout, where the TMA would need them aligned."""
    full, empty = pipeline[2:]
    of_rows, of_pieces = fetched
    LANES: gl.constexpr = gl.BlockedLayout([1], [32], [1], [0])
    slot, phase = 0, 0
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    for index in range(gl.program_id(0), grid[0] * grid[1], gl.num_programs(0)):
        top, left = _corner(index, c, grid, C)
        for step in range(grid[2]):
            mbarrier.wait(empty.index(slot), phase ^ 1)
            for i in gl.static_range(len(of_rows)):
                rows = top + 64 * i + gl.arange(0, 64, LANES)
                cp_async(of_rows[i].index(slot), place_in(scales.a, rows, step))
            for i in gl.static_range(len(of_pieces)):
                block = left // SCALE_BLOCK + i + gl.arange(0, 1, LANES)
                cp_async(of_pieces[i].index(slot), place_in(scales.b, step, block))
            async_copy.mbarrier_arrive(full.index(slot), increment_count=False)
            slot, phase = advance(slot, phase, C.STAGES)
    async_copy.commit_group()
    async_copy.wait_group(0)


@gluon.jit
def _multiply_fast(
    pipeline: gl.tuple, ring: gl.tuple, steps: gl.tensor, GROUP: gl.constexpr, C: gl.constexpr
) -> gl.tuple:
    """Leaves the last step in flight, and also returns its slot."""
    a_slabs, b_slabs, full, empty = pipeline
    slot, phase = ring
    previous_slot = 0  # not `slot`: Triton 3.6 would miss that the loop changes it
    acc = hopper.warpgroup_mma_init(gl.zeros((64, C.BN), gl.float32, wgmma_layout(C.BN, 4, 8)))
    # The second warpgroup of a wide tile lets the first finish ahead, as far as the ring allows.
    # Then each multiplies during the other's epilogue.
    STAGGERS: gl.constexpr = C.BM == 128 and C.BN == 256
    is_deep = steps > 2 * C.STAGES
    for step in range(steps):
        if STAGGERS and GROUP == 1:
            meet(True, is_deep & (step == steps - (C.STAGES - 1)))
        mbarrier.wait(full.index(slot), phase)
        a, b = a_slabs[GROUP].index(slot), b_slabs[0].index(slot).permute((1, 0))
        acc = hopper.warpgroup_mma(a, b, acc, is_async=True)
        acc = hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(1, (acc,)))
        release(empty, previous_slot, step > 0)
        previous_slot = slot
        slot, phase = advance(slot, phase, C.STAGES)
    if STAGGERS and GROUP == 0:
        meet(False, is_deep)
    return acc, previous_slot, (slot, phase)


@gluon.jit
def _promote(acc: gl.tensor, sums: gl.tensor, scale: gl.tensor) -> gl.tensor:
    """In PTX, because LLVM would move it past the next wgmma, and so need a copy of the sums."""
    ADD: gl.constexpr = "add.f32 $0, $1, $2;" if scale is None else "fma.rn.f32 $0, $2, $3, $1;"
    terms = (acc, sums) if scale is None else (acc, sums, scale)
    return gl.inline_asm_elementwise(ADD, "=f" + ",f" * len(terms), terms, gl.float32, False, 1)


@gluon.jit
def _await_step(
    full: gl.shared_memory_descriptor,
    fetched: gl.tuple,
    slot: gl.tensor,
    phase: gl.tensor,
    exists: gl.tensor,
    LAYOUT: gl.constexpr,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    """Returns the scales of its rows, and then of each piece."""
    mbarrier.wait(full.index(slot), phase, pred=exists)
    scales: gl.tuple = ()
    if C.BLOCK_WISE:
        scales += (fetched[0][GROUP].index(slot).load(gl.SliceLayout(1, LAYOUT)),)
        for i in gl.static_range(len(fetched[1])):
            scales += (fetched[1][i].index(slot).load(gl.SliceLayout(1, LAYOUT)),)
    return scales


@gluon.jit
def _multiply_promoting(
    pipeline: gl.tuple,
    fetched: gl.tuple,
    ring: gl.tuple,
    steps: gl.tensor,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    a_slabs, b_slabs, full, empty = pipeline
    slot, phase = ring
    PIECE: gl.constexpr = b_slabs[0].shape[1]
    LAYOUT: gl.constexpr = wgmma_layout(PIECE, 4, 8)
    sums = gl.zeros((64, PIECE), gl.float32, LAYOUT)
    accs = (sums, sums)[: len(b_slabs)]
    # A warpgroup has only the other's turn to get ready for its next. So in a wide tile it awaits
    # the next slot, and reads that one's scales, while its last piece is in flight.
    AHEAD: gl.constexpr = len(b_slabs) > 1
    if AHEAD:
        scales = _await_step(full, fetched, slot, phase, True, LAYOUT, GROUP, C)
    for step in range(steps):
        if not AHEAD:
            scales = _await_step(full, fetched, slot, phase, True, LAYOUT, GROUP, C)
        next_slot, phase = advance(slot, phase, C.STAGES)
        promoted: gl.tuple = ()
        for i in gl.static_range(len(b_slabs)):
            a, b = a_slabs[GROUP].index(slot), b_slabs[i].index(slot).permute((1, 0))
            scale = (scales[0] * scales[1 + i])[:, None] if C.BLOCK_WISE else None
            started = hopper.warpgroup_mma(a, b, sums, use_acc=False, is_async=True)
            if AHEAD and i == len(b_slabs) - 1:
                has_next = step + 1 < steps
                scales = _await_step(full, fetched, next_slot, phase, has_next, LAYOUT, GROUP, C)
            sums = hopper.warpgroup_mma_wait(0, (started,))
            if i == len(b_slabs) - 1:
                release(empty, slot)
            promoted += (_promote(accs[i], sums, scale),)
        accs, slot = promoted, next_slot
    return accs, (slot, phase)


@gluon.jit
def _consume(
    pipeline: gl.tuple,
    fetched: gl.tuple,
    c: Matrix,
    c_map: tma.tensor_descriptor,
    scales: Scales,
    grid: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    buffers: gl.shared_memory_descriptor = None if c_map is None else new_slabs(c_map, 2)
    WIDTH: gl.constexpr = C.BN if C.BN < _CHUNK_COLS else _CHUNK_COLS
    ring, turn = (gl.to_tensor(0), gl.to_tensor(0)), 0
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    for index in range(gl.program_id(0), grid[0] * grid[1], gl.num_programs(0)):
        top, left = _corner(index, c, grid, C)
        top += 64 * GROUP
        if C.PROMOTES:
            accs, ring = _multiply_promoting(pipeline, fetched, ring, grid[2], GROUP, C)
        else:
            in_flight, last_slot, ring = _multiply_fast(pipeline, ring, grid[2], GROUP, C)
        factors: gl.tuple = ()
        for i in gl.static_range(C.BN // WIDTH):
            factors += (load_factors(scales, c, *_positions(top, left + WIDTH * i, WIDTH), C),)
        if not C.PROMOTES:
            accs = (hopper.warpgroup_mma_wait(0, (in_flight,)),)
            release(pipeline[3], last_slot)
        chunks: gl.tuple = ()
        for i in gl.static_range(len(accs)):
            chunks += chunks_of(accs[i], WIDTH)
        finished: gl.tuple = ()
        for i in gl.static_range(len(chunks)):  # first, so that their loads are in flight together
            cols = _positions(top, left + WIDTH * i, WIDTH)[1]
            finished += (finish_scaled(chunks[i], factors[i], scales, c, cols),)
        for i in gl.static_range(len(finished)):
            if c_map is None:
                put_in_vectors(c, top, left + _CHUNK_COLS * i, finished[i])
            else:
                tma.store_wait(1)
                buffers.index(turn).store(finished[i].to(c_map.dtype))
                hopper.fence_async_shared()
                tma_store(c_map, (top, left + _CHUNK_COLS * i), buffers.index(turn))
                turn ^= 1
    if c_map is not None:
        tma.store_wait(0)
    keep_apart(GROUP)


@gluon.jit
def _positions(top: gl.tensor, left: gl.tensor, WIDTH: gl.constexpr) -> gl.tuple:
    rows = top + gl.arange(0, 64, gl.SliceLayout(1, wgmma_layout(WIDTH)))
    return rows, left + gl.arange(0, WIDTH, gl.SliceLayout(0, wgmma_layout(WIDTH)))


@gluon.jit
def _new_scales(COUNT: gl.constexpr, C: gl.constexpr) -> gl.shared_memory_descriptor:
    PLAIN: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0])
    return gl.allocate_shared_memory(gl.float32, [C.STAGES, COUNT], PLAIN)


@gluon.jit(do_not_specialize=["rows", "cols", "steps"])
def gemm_scaled_tiles(
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    c_map: tma.tensor_descriptor,
    c: Matrix,
    scales: Scales,
    rows: gl.tensor,
    cols: gl.tensor,
    steps: gl.tensor,
    C: gl.constexpr,
) -> None:
    GROUPS: gl.constexpr = C.BM // 64
    # wgmma reads 64 rows. Those that a lower box leaves unwritten are never stored.
    a_slabs = [
        gl.allocate_shared_memory(x.dtype, [C.STAGES, 64, C.BK], x.layout) for x in (a, a)[:GROUPS]
    ]
    b_slabs = [new_slabs(x, C.STAGES) for x in (b, b)[: C.BN // b.block_shape[0]]]
    full, empty = new_barriers(C.STAGES, 1 + 32 * C.BLOCK_WISE), new_barriers(C.STAGES, GROUPS)
    pipeline, grid = (a_slabs, b_slabs, full, empty), (rows, cols, steps)
    fetched: gl.tuple = ()
    if C.BLOCK_WISE:
        fetched = [_new_scales(64, C) for _ in a_slabs], [_new_scales(1, C) for _ in b_slabs]
    # Each warpgroup is a partition of its own, so that none waits for another.
    FIRST: gl.constexpr = 2 - GROUPS
    gl.warp_specialize(
        [
            (_consume, (pipeline, fetched, c, c_map, scales, grid, 1, C)),
            (_consume, (pipeline, fetched, c, c_map, scales, grid, 0, C)),
            (_produce, (pipeline, (a, b), c, grid, C)),
            (_fetch_scales, (pipeline, fetched, scales, c, grid, C)),
        ][FIRST : 3 + C.BLOCK_WISE],
        worker_num_warps=[4, 1, 1][FIRST : 2 + C.BLOCK_WISE],
        worker_num_regs=[232, 40, 40][FIRST : 2 + C.BLOCK_WISE],
    )


def _calls(plan: Plan) -> list[TritonCall]:
    config, problem = plan.config, plan.problem
    rows = min(64, max(16, 1 << (problem.m - 1).bit_length()))
    piece = min(config.bn, 128) if plan.constants()["PROMOTES"] else config.bn
    a = Descriptor(problem.a, (rows, config.bk), swizzled_descriptor)
    b = Descriptor(problem.b, (config.bk, piece), swizzled_descriptor)
    c = Descriptor(problem.c, (64, _CHUNK_COLS.value), swizzled_descriptor)
    by_tma = problem.c.is_whole_vectors and problem.c.dtype.itemsize == 2 and config.bn >= 64
    results = c if by_tma else None, Matrix.of(problem.c), Scales.of(plan)
    sizes = *config.grid(problem), config.step_count(problem)
    multiply = call(gemm_scaled_tiles, plan, a, b, *results, *sizes, WARPS=4, CLUSTER_M=1)
    # It does not multicast, but the L2 answers a GPC's SMs together if they ask for one slab.
    return [replace(multiply, cluster=config.cluster_m)]


SCALED_TILES = triton_kernel(
    gemm_scaled_tiles,
    needs.TMA_FP8,
    waves.scaled_tiles(multicasts=False),
    schedule=schedules.persistent,
    calls=_calls,
)

"""An epilogue that overlaps the next tile's main loop, in Gluon: plain Triton waits for each dot.

Limit:  the tensor cores rest while the consumers store a tile.
Idea:   keep as many accumulators as fit in spare registers, and start the next tile. wgmma is
        asynchronous, so each of its first steps hides the stores of a chunk of rows.
Inputs: as for the swapped kernel.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..core.plan import needs, schedules
from ..include import gluon_pipeline as ring
from ..include.chunks import CHUNK_ROWS, chunks_of, store_chunk
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order
from ..runtime import gemm_stage
from .s17_warp_specialized import arguments
from .s23_fitted_tiles import choose_config


@gluon.jit
def _produce(
    pipeline: gl.tuple,
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    grid: gl.tuple,
    C: gl.constexpr,
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    rows, cols, steps = grid
    slot, phase = 0, 0
    for index in range(gl.program_id(0), rows * cols, gl.num_programs(0)):
        row, col = grouped_order(index, rows, cols, C.GROUP_M)
        for k in range(0, steps * C.BK, C.BK):
            mbarrier.wait(empty.index(slot), phase ^ 1)
            landed = full.index(slot)
            mbarrier.expect(landed, a.block_type.nbytes + b.block_type.nbytes)
            ring.start_copy(a, row * C.BM, k, landed, a_slabs.index(slot), C.A_TRANSPOSED)
            ring.start_copy(b, k, col * C.BN, landed, b_slabs.index(slot), C.B_TRANSPOSED)
            slot, phase = ring.advance(slot, phase, C.STAGES)


@gluon.jit
def _consume(pipeline: gl.tuple, c: Matrix, grid: gl.tuple, C: gl.constexpr) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    rows, cols, steps = grid
    acc = gl.zeros((C.BN, C.BM), gl.float32, ring.wgmma_layout(C.BM, gl.num_warps()))
    HELD: gl.constexpr = 1 if c.data.dtype.element_ty == gl.float32 else 2  # more would spill
    held = chunks_of(acc)[:HELD]
    top, left = rows * C.BM, 0  # of the held tile; at first outside C, so that nothing is stored
    slot, phase, previous_slot = 0, 0, 0
    for index in range(gl.program_id(0), rows * cols, gl.num_programs(0)):
        running = hopper.warpgroup_mma_init(acc)
        for step in range(steps):
            mbarrier.wait(full.index(slot), phase)
            first = ring.transposed_if(b_slabs.index(slot), not C.B_TRANSPOSED)
            second = ring.transposed_if(a_slabs.index(slot), not C.A_TRANSPOSED)
            running = hopper.warpgroup_mma(first, second, running, use_acc=step > 0, is_async=True)
            running = hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(1, (running,)))
            ring.release(empty, previous_slot, step > 0)
            previous_slot = slot
            slot, phase = ring.advance(slot, phase, C.STAGES)
            for i in gl.static_range(len(held)):
                if step == min(i, steps - 1):  # while this step is in flight
                    store_chunk(c, top + i * CHUNK_ROWS, left, held[i])
        acc = hopper.warpgroup_mma_wait(0, (running,))
        ring.release(empty, previous_slot)

        row, col = grouped_order(index, rows, cols, C.GROUP_M)
        top, left, chunks = row * C.BM, col * C.BN, chunks_of(acc)
        for i in gl.static_range(len(held), len(chunks)):
            store_chunk(c, top + i * CHUNK_ROWS, left, chunks[i])
        held = chunks[:HELD]
    for i in gl.static_range(len(held)):
        store_chunk(c, top + i * CHUNK_ROWS, left, held[i])


@gluon.jit
def take_roles(
    pipeline: gl.tuple,
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    c: Matrix,
    C: gl.constexpr,
) -> None:
    grid = gl.cdiv(c.rows, C.BM), gl.cdiv(c.cols, C.BN), gl.cdiv(a.shape[1 - C.A_TRANSPOSED], C.BK)
    gl.warp_specialize(
        [(_consume, (pipeline, c, grid, C)), (_produce, (pipeline, a, b, grid, C))],
        worker_num_warps=[1],
        worker_num_regs=[40],
    )


@gluon.jit
def gemm_deferred_epilogue(
    a: tma.tensor_descriptor, b: tma.tensor_descriptor, c: Matrix, C: gl.constexpr
) -> None:
    take_roles(ring.new_pipeline(a, b, C.STAGES), a, b, c, C)


matmul = gemm_stage(
    gemm_deferred_epilogue, needs.TMA_ANY_LAYOUT, choose_config, arguments, schedules.persistent
)

"""16-bit or TF32 on Hopper: persistent and warp-specialized, with swapped operands, a deferred
epilogue and PDL. The cost model chooses the tile, the cluster and the switches.

Triton's tensors have powers of two for sizes, so a tile may have an upper and a lower part. It is
in Gluon, because plain Triton would wait for each of the two dots.

If it is gated, each warpgroup multiplies the same columns of both weights, so that an element's
gate and its `up` meet in one thread. The tile then has one part.
"""

from dataclasses import replace

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..core.plan import Plan, needs, schedules
from ..core.plan.epilogues import residual_fits_a_slab
from ..core.problem import Operand
from ..core.select.candidates import two_part_tiles
from ..core.select.model import CostModel
from ..include.chunks import CHUNK_ROWS, chunks_of
from ..include.dependent_launch import await_earlier_kernels
from ..include.gluon_pipeline import (
    advance,
    new_barriers,
    new_slabs,
    release,
    start_copy,
    swizzled_descriptor,
    transposed_if,
    wgmma_layout,
)
from ..include.tile_order import grouped_order
from ..include.tma import Descriptor
from ..runtime import TritonCall, call, triton_kernel
from .edge_tiles import corner_inside
from .epilogue import Epilogue
from .partitions import keep_apart
from .swapped_epilogue import finish_chunk, place_of


@gluon.jit
def _corner(
    index: gl.tensor, c: Epilogue, grid: gl.tuple, C: gl.constexpr
) -> tuple[gl.tensor, gl.tensor]:
    row, col = grouped_order(index, grid[0], grid[1], C.GROUP_M)
    top, left = corner_inside(row, col, c, C.BM, C.BN, C.A_TRANSPOSED)
    return top, left


@gluon.jit
def _produce(
    pipeline: gl.tuple,
    sources: gl.tuple,
    c: Epilogue,
    grid: gl.tuple,
    first: gl.tuple,
    C: gl.constexpr,
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    a_parts, weights, residual_parts = sources
    rows, cols, steps = grid
    BYTES: gl.constexpr = C.BK * a_parts[0].dtype.primitive_bitwidth // 8
    slot, phase = 0, 0
    top, left = first
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    for index in range(gl.program_id(0), rows * cols, gl.num_programs(0)):
        for k in range(0, steps * C.BK, C.BK):
            mbarrier.wait(empty.index(slot), phase ^ 1)
            landed = full.index(slot)
            mbarrier.expect(landed, (C.BM + len(weights) * C.BN) * BYTES)
            _load_parts(a_parts, top, k, landed, a_slabs, slot, C)
            for group in gl.static_range(len(b_slabs)):
                for i in gl.static_range(len(weights)):
                    slab = b_slabs[group][i].index(slot)
                    start_copy(weights[i], k, left + 64 * group, landed, slab, C.B_TRANSPOSED)
            slot, phase = advance(slot, phase, full.shape[0])
        for group in gl.static_range(len(b_slabs) * C.RESIDUAL_IN_RING):
            mbarrier.wait(empty.index(slot), phase ^ 1)
            mbarrier.expect(full.index(slot), C.BM * BYTES)
            _load_parts(residual_parts, top, left + 64 * group, full.index(slot), a_slabs, slot, C)
            slot, phase = advance(slot, phase, full.shape[0])
        top, left = _corner(index + gl.num_programs(0), c, grid, C)


@gluon.jit
def _load_parts(
    parts: gl.tuple,
    top: gl.tensor,
    left: gl.tensor,
    landed: gl.shared_memory_descriptor,
    slabs: gl.tuple,
    slot: gl.tensor,
    C: gl.constexpr,
) -> None:
    for part in gl.static_range(len(slabs)):
        row = top + part * parts[0].block_shape[C.A_TRANSPOSED]
        start_copy(parts[part], row, left, landed, slabs[part].index(slot), C.A_TRANSPOSED)


@gluon.jit
def _multiply(
    a_slabs: gl.tuple,
    b_slabs: gl.tuple,
    slot: gl.tensor,
    accs: gl.tuple,
    add: gl.tensor,
    C: gl.constexpr,
) -> gl.tuple:
    """Starts a step, and waits for the one before. Each part, or each weight, has accumulators."""
    started: gl.tuple = ()
    for i in gl.static_range(len(accs)):
        a = transposed_if(a_slabs[i % len(a_slabs)].index(slot), not C.A_TRANSPOSED)
        b = transposed_if(b_slabs[i % len(b_slabs)].index(slot), not C.B_TRANSPOSED)
        started += (hopper.warpgroup_mma(b, a, accs[i], use_acc=add, is_async=True),)
    return [hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(len(accs), (x,))) for x in started]


@gluon.jit
def _multiply_from_registers(
    a_slabs: gl.tuple, b_slabs: gl.tuple, slot: gl.tensor, accs: gl.tuple, add: gl.tensor
) -> gl.tuple:
    """For a row-major fp32 B, which wgmma cannot transpose. It waits for its own step, because
    the next takes the same registers. Meanwhile another warpgroup multiplies.
    """
    LAYOUT: gl.constexpr = gl.DotOperandLayout(0, accs[0].type.tensor_type.layout, 1)
    b = b_slabs[0].index(slot).permute((1, 0)).load(LAYOUT)
    started: gl.tuple = ()
    for i in gl.static_range(len(accs)):
        own = gl.convert_layout(b, gl.DotOperandLayout(0, accs[i].type.tensor_type.layout, 1), True)
        a = a_slabs[i].index(slot).permute((1, 0))
        started += (hopper.warpgroup_mma(own, a, accs[i], use_acc=add, is_async=True),)
    return [hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(0, (x,))) for x in started]


@gluon.jit
def _plus_residual(results: gl.tuple, slabs: gl.tuple, slot: gl.tensor) -> gl.tuple:
    sums: gl.tuple = ()
    for part in gl.static_range(len(results)):
        residual = slabs[part].index(slot).permute((1, 0)).load(results[part].type.layout)
        sums += (results[part] + residual.to(gl.float32),)
    return sums


@gluon.jit
def _chunks(results: gl.tuple, GATED: gl.constexpr) -> gl.tuple:
    """From the top down, each as `finish_chunk` takes it."""
    chunks: gl.tuple = ()
    for part in gl.static_range(1 if GATED else len(results)):
        own, of_up = chunks_of(results[part]), chunks_of(results[len(results) - 1])
        for i in gl.static_range(len(own)):
            chunks += ((own[i], of_up[i]) if GATED else (own[i],),)
    return chunks


@gluon.jit
def _consume(
    pipeline: gl.tuple,
    c: Epilogue,
    maps: gl.tuple,
    grid: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    rows, cols, steps = grid
    stores = maps, None if maps[0] is None else new_slabs(maps[0], 2)

    results = [_zeros(slabs, C) for slabs in (a_slabs + a_slabs if C.GATED else a_slabs)]
    held = _chunks(results, C.GATED)[: C.HELD]
    slot, phase, previous_slot, turn = 0, 0, 0, gl.to_tensor(0)
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    place = place_of(c, gl.to_tensor(0), gl.to_tensor(0))
    for index in range(gl.program_id(0), rows * cols, gl.num_programs(0)):
        top, left = _corner(index, c, grid, C)
        accs = [hopper.warpgroup_mma_init(x) for x in results]
        for step in range(steps):
            mbarrier.wait(full.index(slot), phase)
            if C.B_IN_REGISTERS:
                accs = _multiply_from_registers(a_slabs, b_slabs[GROUP], slot, accs, step > 0)
                release(empty, slot)
            else:
                accs = _multiply(a_slabs, b_slabs[GROUP], slot, accs, step > 0, C)
                release(empty, previous_slot, step > 0)
            previous_slot = slot
            slot, phase = advance(slot, phase, full.shape[0])
            for chunk in gl.static_range(C.HELD):  # of the tile before, during this step
                if (step == chunk) & (index != gl.program_id(0)):
                    turn = finish_chunk(
                        c, stores, turn, place, chunk, held[chunk], C.ALIGNED_OUTPUT
                    )

        place = place_of(c, top, left + 64 * GROUP)
        results = [hopper.warpgroup_mma_wait(0, (x,)) for x in accs]
        if not C.B_IN_REGISTERS:
            release(empty, previous_slot)
        for group in gl.static_range(len(b_slabs) * C.RESIDUAL_IN_RING):
            mbarrier.wait(full.index(slot), phase)
            if group == GROUP:
                results = _plus_residual(results, a_slabs, slot)
                hopper.fence_async_shared()  # the TMA overwrites what was just read
            release(empty, slot)
            slot, phase = advance(slot, phase, full.shape[0])
        chunks = _chunks(results, C.GATED)
        for chunk in gl.static_range(C.HELD, len(chunks)):
            turn = finish_chunk(c, stores, turn, place, chunk, chunks[chunk], C.ALIGNED_OUTPUT)
        held = chunks[: C.HELD]

    for chunk in gl.static_range(C.HELD):
        turn = finish_chunk(c, stores, turn, place, chunk, held[chunk], C.ALIGNED_OUTPUT)
    if maps[0] is not None:
        tma.store_wait(0)
    keep_apart(GROUP)


@gluon.jit
def _zeros(a_slabs: gl.shared_memory_descriptor, C: gl.constexpr) -> gl.tensor:
    ROWS: gl.constexpr = a_slabs.shape[1 + C.A_TRANSPOSED]
    return gl.zeros((64, ROWS), gl.float32, wgmma_layout(ROWS, 4, a_slabs.dtype.primitive_bitwidth))


@gluon.jit(do_not_specialize=["rows", "cols", "steps"])
def gemm_fitted_tiles(
    a: tma.tensor_descriptor,
    a_lower: tma.tensor_descriptor,
    residual: tma.tensor_descriptor,
    residual_lower: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    up_weight: tma.tensor_descriptor,
    c: Epilogue,
    c_map: tma.tensor_descriptor,
    preactivation_map: tma.tensor_descriptor,
    up_map: tma.tensor_descriptor,
    rows: gl.tensor,
    cols: gl.tensor,
    steps: gl.tensor,
    C: gl.constexpr,
) -> None:
    GROUPS: gl.constexpr = C.BN // 64
    maps, grid = (c_map, preactivation_map, up_map), (rows, cols, steps)
    first = _corner(gl.program_id(0), c, grid, C)  # in the producer, it would follow the wait
    a_parts = (a,) if a_lower is None else (a, a_lower)
    weights = (b, up_weight) if C.GATED else (b,)
    a_slabs = [new_slabs(part, C.STAGES) for part in a_parts]
    b_slabs = [
        [new_slabs(x, C.STAGES) for x in each] for each in (weights, weights, weights)[:GROUPS]
    ]
    pipeline = (a_slabs, b_slabs, new_barriers(C.STAGES, 1), new_barriers(C.STAGES, GROUPS))
    sources = a_parts, weights, (residual, residual_lower)

    # Each warpgroup is a partition of its own, so that none waits for another.
    gl.warp_specialize(
        [
            (_consume, (pipeline, c, maps, grid, 0, C)),
            (_produce, (pipeline, sources, c, grid, first, C)),
            (_consume, (pipeline, c, maps, grid, 1, C)),
            (_consume, (pipeline, c, maps, grid, 2, C)),
        ][: 1 + GROUPS],
        worker_num_warps=[1, 4, 4][:GROUPS],
        worker_num_regs=[40, 232][:GROUPS] if GROUPS < 3 else [32, 160, 160],
    )


def _upper_rows(bm: int) -> int:
    return 1 << (bm.bit_length() - 1)


def _held_chunks(plan: Plan, by_tma: bool, loads: bool) -> int:
    """Those whose epilogue is deferred: as many as fit in the registers beside the accumulators,
    the addresses and an activation's values.
    """
    config, epilogue, products = plan.config, plan.problem.epilogue, len(plan.problem.inputs) - 1
    registers = 232 if config.warps <= 8 else 160
    spare = (
        registers - products * config.bm // 2 - (56 if epilogue.activation or not by_tma else 40)
    )
    most = 1 if epilogue.preactivation or loads or not by_tma else 2 if epilogue.activation else 4
    chunks, steps = _upper_rows(config.bm) // 32, config.step_count(plan.problem)
    return max(0, min(spare // (16 * products), most, chunks, steps)) if config.defers_stores else 0


def _calls(plan: Plan) -> list[TritonCall]:
    def boxes(x: Operand | None, rows: int, cols: int) -> Descriptor | None:
        return Descriptor(x, (rows, cols), swizzled_descriptor) if x and rows else None

    config, problem, aligned = plan.config, plan.problem, plan.problem.c.is_whole_vectors
    c, fused, in_ring = Epilogue.of(plan), problem.epilogue, residual_fits_a_slab(plan)
    if in_ring:
        c = c._replace(residual=None, residual_stride=None)
    heights = _upper_rows(config.bm), config.bm - _upper_rows(config.bm)
    like_a = problem.a, fused.residual if in_ring else None
    parts = (boxes(x, rows, config.bk) for x in like_a for rows in heights)
    weights = (boxes(x, config.bk, 64) for x in (*problem.inputs[1:], None)[:2])
    # The TMA's stores cost the host a descriptor, which only several waves repay.
    by_tma = (
        config.defers_stores and config.bm % 32 == 0 and aligned and problem.c.dtype.itemsize == 2
    )
    stored = problem.c, fused.preactivation, fused.up if problem.is_gated else None
    maps = (boxes(x, CHUNK_ROWS.value * by_tma, 64) for x in stored)
    arguments = *parts, *weights, c, *maps, *config.grid(problem), config.step_count(problem)
    constants = {
        "WARPS": 4,
        "CLUSTER_M": 1,
        "HELD": _held_chunks(plan, by_tma, loads=bool(c.up or c.residual)),
        "ALIGNED_OUTPUT": aligned,
        "RESIDUAL_IN_RING": int(in_ring),
        "B_IN_REGISTERS": plan.kernel.needs.rounds_to_tf32 and not problem.b.transposed,
    }
    multiply = call(gemm_fitted_tiles, plan, *arguments, **constants)
    # A program that takes all the registers leaves no room for PDL to start the next kernel.
    is_small = config.warps == 4 and config.bm * (1 + problem.is_gated) <= 128
    limit = {"maxnreg": 128} if is_small else {}
    # It does not multicast, but the L2 answers a GPC's SMs together if they ask for one slab.
    return [replace(multiply, options={**multiply.options, **limit}, cluster=config.cluster_m)]


FITTED_TILES = triton_kernel(
    gemm_fitted_tiles,
    needs.fusing(needs.TMA_ANY_LAYOUT),
    CostModel("triton.fitted_tiles", two_part_tiles, multicasts=False),
    schedule=schedules.persistent,
    calls=_calls,
)

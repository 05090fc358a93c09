"""16-bit or TF32 on Hopper: persistent and warp-specialized, with multicast, a deferred epilogue
and PDL, or with split-K in a cluster. The cost model chooses the tile, whether to swap the
operands, the cluster and the switches.

Triton's tensors have powers of two for sizes, so a strip has up to three parts. It is in Gluon,
because plain Triton would wait for each one's dot.

If it is gated, each warpgroup multiplies the same columns of both weights, so that an element's
gate and its `up` meet in one thread.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import tma
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from ..core.plan import config
from ..include.chunks import chunks_of
from ..include.gluon_pipeline import advance, new_slabs, wgmma_layout
from .cluster import cluster_meet, is_elected, own_tile, ptx, rank_in_cluster
from .cluster_reduction import send, total_of
from .cluster_ring import (
    EMPTY,
    FULL,
    claim,
    empties_of,
    load_slab,
    new_ring,
    part_at,
    release,
    strip_at,
    wait,
)
from .edge_tiles import corner_inside
from .epilogue import Epilogue
from .partitions import keep_apart
from .strip_epilogue import finish_chunk, place_of

_AT_START, _AFTER_MAIN_LOOP = map(gl.constexpr, (config.AT_START, config.AFTER_MAIN_LOOP))


@gluon.jit
def _corner(
    index: gl.tensor, c: Epilogue, grid: gl.tuple, C: gl.constexpr
) -> tuple[gl.tensor, gl.tensor]:
    row, col = own_tile(index, grid, C)
    top, left = corner_inside(row, col, c, C.BM, C.BN, C.A_TRANSPOSED)
    return top, left


@gluon.jit
def _own_share(steps: gl.tensor, C: gl.constexpr) -> gl.tuple:
    """Its cluster's first tile and the stride to the next, and its first step and their count."""
    split = rank_in_cluster(C) // C.CLUSTER
    begin, end = steps * split // C.SPLITS, steps * (split + 1) // C.SPLITS
    return gl.program_id(0) // C.BLOCKS, gl.num_programs(0) // C.BLOCKS, begin, end - begin


@gluon.jit
def _await_dependencies(C: gl.constexpr) -> None:
    if C.DEPENDENT_LAUNCH:
        gdc_wait()
    _let_next_kernel_start(_AT_START, C)


@gluon.jit
def _let_next_kernel_start(NOW: gl.constexpr, C: gl.constexpr) -> None:
    """The later, the more SMs are free at once, and the more of its blocks land in order."""
    if C.DEPENDENT_LAUNCH and C.TRIGGER == NOW:
        gdc_launch_dependents()


@gluon.jit
def _produce(
    ring: gl.tuple, maps: gl.tuple, c: Epilogue, grid: gl.tuple, corner: gl.tuple, C: gl.constexpr
) -> None:
    cluster_meet(C)  # no block may signal another's barriers before they are set up
    if not C.IN_PTX or is_elected():
        _await_dependencies(C)
        _fill(ring, maps, c, grid, corner, C)
    if C.SPLITS > 1:
        cluster_meet(C)


@gluon.jit
def _fill(
    ring: gl.tuple, maps: gl.tuple, c: Epilogue, grid: gl.tuple, corner: gl.tuple, C: gl.constexpr
) -> None:
    """`maps` are the kernel's first descriptors: the parts', the strips', and the residual's."""
    first, stride, begin, steps = _own_share(grid[2], C)
    BYTES: gl.constexpr = C.BK * maps[0].dtype.primitive_bitwidth // 8
    PARTS: gl.constexpr = len(C.SIDES) - 1
    slot, phase = 0, 0
    top, left = corner
    for index in range(first, grid[0] * grid[1], stride):
        along, across = (top, left) if C.SWAPPED else (left, top)
        for k in range(begin * C.BK, (begin + steps) * C.BK, C.BK):
            claim(ring, slot, phase, (C.BM + C.PRODUCTS * C.BN) * BYTES, C)
            _load_parts(ring, slot, maps, 0, along, k, C)
            for i in gl.static_range(C.ALL_STRIPS):
                x, start = maps[PARTS + i % C.PRODUCTS], across + 64 * (i // C.PRODUCTS)
                to = slot * C.ALL_STRIPS + i
                load_slab(
                    ring, PARTS, slot, to, x, _name(PARTS + i % C.PRODUCTS), (start, k), True, C
                )
            slot, phase = advance(slot, phase, C.STAGES)
        for strip in gl.static_range(C.ALL_STRIPS * C.RESIDUAL_IN_RING):
            claim(ring, slot, phase, C.BM * BYTES, C)
            _load_parts(ring, slot, maps, PARTS + 1, top, left + 64 * strip, C)
            slot, phase = advance(slot, phase, C.STAGES)
        top, left = _corner(index + stride, c, grid, C)
    if C.BLOCKS > 1:  # no block may exit while others still signal its barriers
        for _ in range(C.STAGES):
            wait(ring, EMPTY, slot, phase ^ 1, C)
            slot, phase = advance(slot, phase, C.STAGES)


@gluon.constexpr_function
def _name(descriptor: int) -> str:
    """In PTX, of one of the kernel's first descriptors. Each is five parameters."""
    return f"gemm_fitted_tiles_param_{5 * descriptor}"


@gluon.jit
def _load_parts(
    ring: gl.tuple,
    slot: gl.tensor,
    maps: gl.tuple,
    FIRST: gl.constexpr,
    start: gl.tensor,
    k: gl.tensor,
    C: gl.constexpr,
) -> None:
    for i in gl.static_range(len(C.SIDES) - 1):
        load_slab(ring, i, slot, slot, maps[FIRST + i], _name(FIRST + i), (start, k), FIRST == 0, C)
        start += C.SIDES[i]


@gluon.jit
def _multiply(
    ring: gl.tuple,
    slot: gl.tensor,
    accs: gl.tuple,
    add: gl.tensor,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    """Starts a step, and waits for the one before. Each part of each strip has accumulators."""
    PARTS: gl.constexpr = len(accs) // C.OWN_STRIPS
    started: gl.tuple = ()
    for i in gl.static_range(len(accs)):
        strip = strip_at(ring, slot, GROUP * C.OWN_STRIPS + i // PARTS, C)
        part = part_at(ring, slot, i % PARTS, C)
        started += (hopper.warpgroup_mma(strip, part, accs[i], use_acc=add, is_async=True),)
    return [hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(len(accs), (x,))) for x in started]


@gluon.jit
def _multiply_from_registers(
    ring: gl.tuple,
    slot: gl.tensor,
    accs: gl.tuple,
    add: gl.tensor,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    """For a row-major fp32 B, which wgmma cannot transpose. It waits for its own step, because
    the next takes the same registers. Meanwhile another warpgroup multiplies.
    """
    LAYOUT: gl.constexpr = gl.DotOperandLayout(0, accs[0].type.tensor_type.layout, 1)
    b = strip_at(ring, slot, GROUP, C).load(LAYOUT)
    started: gl.tuple = ()
    for i in gl.static_range(len(accs)):
        own = gl.convert_layout(b, gl.DotOperandLayout(0, accs[i].type.tensor_type.layout, 1), True)
        part = part_at(ring, slot, i, C)
        started += (hopper.warpgroup_mma(own, part, accs[i], use_acc=add, is_async=True),)
    return [hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(0, (x,))) for x in started]


@gluon.jit
def _plus_residual(
    results: gl.tuple,
    ring: gl.tuple,
    slot: gl.tensor,
    STRIP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    PARTS: gl.constexpr = len(results) // C.OWN_STRIPS
    sums: gl.tuple = ()
    for i in gl.static_range(len(results)):
        x = results[i]
        if i // PARTS == STRIP:
            x += part_at(ring, slot, i % PARTS, C).load(x.type.layout).to(gl.float32)
        sums += (x,)
    hopper.fence_async_shared()  # the TMA overwrites what was just read
    ptx("bar.warp.sync -1;", ())
    return sums


@gluon.jit
def _chunks(results: gl.tuple, C: gl.constexpr) -> gl.tuple:
    """Along one strip after the other, each as `finish_chunk` takes it."""
    COUNT: gl.constexpr = len(results) // C.PRODUCTS
    chunks: gl.tuple = ()
    for i in gl.static_range(COUNT):
        own, of_up = (
            chunks_of(results[i], C.CHUNK),
            chunks_of(results[i + COUNT * C.GATED], C.CHUNK),
        )
        for j in gl.static_range(len(own)):
            chunks += ((own[j], of_up[j]) if C.GATED else (own[j],),)
    return chunks


@gluon.jit
def _places(c: Epilogue, corner: gl.tuple, GROUP: gl.constexpr, C: gl.constexpr) -> gl.tuple:
    COUNT: gl.constexpr = C.OWN_STRIPS // C.PRODUCTS
    places: gl.tuple = ()
    for strip in gl.static_range(GROUP * COUNT, (GROUP + 1) * COUNT):
        places += (place_of(c, corner, strip, C.BM if C.SWAPPED else C.BN, C),)
    return places


@gluon.jit
def _consume(
    ring: gl.tuple,
    c: Epilogue,
    maps: gl.tuple,
    grid: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    first, stride, _, steps = _own_share(grid[2], C)
    stores = maps, None if maps[0] is None else new_slabs(maps[0], 2)

    empties = empties_of(ring, C)
    results = _zeros(ring[0][0].dtype, C)
    held = _chunks(results, C)[: C.HELD]
    slot, phase, previous_slot, turn = 0, 0, 0, gl.to_tensor(0)
    cluster_meet(C)
    _await_dependencies(C)
    places = _places(c, (gl.to_tensor(0), gl.to_tensor(0)), GROUP, C)
    for index in range(first, grid[0] * grid[1], stride):
        corner = _corner(index, c, grid, C)
        accs = [hopper.warpgroup_mma_init(x) for x in results]
        gl.assume(steps > 0)  # or ptxas would serialize the wgmmas of two parts and a residual
        for step in range(steps):
            wait(ring, FULL, slot, phase, C)
            if C.B_IN_REGISTERS:
                accs = _multiply_from_registers(ring, slot, accs, step > 0, GROUP, C)
                release(empties, slot, True, C)
            else:
                accs = _multiply(ring, slot, accs, step > 0, GROUP, C)
                release(empties, previous_slot, step > 0, C)
            previous_slot = slot
            slot, phase = advance(slot, phase, C.STAGES)
            for i in gl.static_range(C.HELD):  # of the tile before, during this step
                if (step == i) & (index != first):
                    turn = finish_chunk(c, stores, turn, places[0], i, held[i], C)

        places = _places(c, corner, GROUP, C)
        if index + stride >= grid[0] * grid[1]:
            _let_next_kernel_start(_AFTER_MAIN_LOOP, C)
        results = [hopper.warpgroup_mma_wait(0, (x,)) for x in accs]
        if not C.B_IN_REGISTERS:
            release(empties, previous_slot, True, C)
        for strip in gl.static_range(C.ALL_STRIPS * C.RESIDUAL_IN_RING):
            wait(ring, FULL, slot, phase, C)
            if strip // C.OWN_STRIPS == GROUP:
                results = _plus_residual(results, ring, slot, strip % C.OWN_STRIPS, C)
            release(empties, slot, True, C)
            slot, phase = advance(slot, phase, C.STAGES)
        chunks = _chunks(results, C)
        if C.SPLITS > 1:  # which has one tile
            cluster_meet(C)
            _reduce(ring, c, stores, corner, [x[0] for x in chunks], GROUP, C)
        else:
            EACH: gl.constexpr = len(chunks) // len(places)
            for i in gl.static_range(C.HELD, len(chunks)):
                turn = finish_chunk(c, stores, turn, places[i // EACH], i % EACH, chunks[i], C)
        held = chunks[: C.HELD]

    for i in gl.static_range(C.HELD):
        turn = finish_chunk(c, stores, turn, places[0], i, held[i], C)
    if maps[0] is not None:
        tma.store_wait(0)
    keep_apart(GROUP)


@gluon.jit
def _reduce(
    ring: gl.tuple,
    c: Epilogue,
    stores: gl.tuple,
    corner: gl.tuple,
    chunks: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    top, left = corner
    send(ring, chunks, GROUP, C)
    for chunk in range(rank_in_cluster(C) // C.CLUSTER, len(chunks), C.SPLITS):
        own = (top + chunk * C.CHUNK, left) if C.SWAPPED else (top, left + chunk * C.CHUNK)
        place = place_of(c, own, GROUP, C.CHUNK, C)
        finish_chunk(c, stores, gl.to_tensor(0), place, 0, (total_of(chunk, GROUP, C),), C)


@gluon.jit
def _zeros(dtype: gl.constexpr, C: gl.constexpr) -> gl.tuple:
    zeros: gl.tuple = ()
    for i in gl.static_range(C.OWN_STRIPS * (len(C.SIDES) - 1)):
        zeros += (_zeros_of(C.SIDES[i % (len(C.SIDES) - 1)], dtype),)
    return zeros


@gluon.jit
def _zeros_of(SIDE: gl.constexpr, dtype: gl.constexpr) -> gl.tensor:
    return gl.zeros((64, SIDE), gl.float32, wgmma_layout(SIDE, 4, dtype.primitive_bitwidth))


@gluon.jit(do_not_specialize=["rows", "cols", "steps"])
def gemm_fitted_tiles(
    part_0: tma.tensor_descriptor,
    part_1: tma.tensor_descriptor,
    part_2: tma.tensor_descriptor,
    strips: tma.tensor_descriptor,
    up_weight: tma.tensor_descriptor,
    residual_0: tma.tensor_descriptor,
    residual_1: tma.tensor_descriptor,
    residual_2: tma.tensor_descriptor,
    c: Epilogue,
    c_map: tma.tensor_descriptor,
    preactivation_map: tma.tensor_descriptor,
    up_map: tma.tensor_descriptor,
    rows: gl.tensor,
    cols: gl.tensor,
    steps: gl.tensor,
    C: gl.constexpr,
) -> None:
    """`rows` and `cols` count clusters."""
    maps, grid = (c_map, preactivation_map, up_map), (rows, cols, steps)
    PARTS: gl.constexpr = len(C.SIDES) - 1
    # In the producer, this would follow the wait.
    corner = _corner(_own_share(steps, C)[0], c, grid, C)
    ring = new_ring(strips.dtype, C)
    sources = (part_0, part_1, part_2)[:PARTS] + (strips, up_weight)[: C.PRODUCTS]
    sources += (residual_0, residual_1, residual_2)[: PARTS * C.RESIDUAL_IN_RING]
    # Each warpgroup is a partition of its own, so that none waits for another. In a cluster the
    # producer is a whole warpgroup, because its barrier also waits for idle warps.
    gl.warp_specialize(
        [
            (_consume, (ring, c, maps, grid, 0, C)),
            (_produce, (ring, sources, c, grid, corner, C)),
            (_consume, (ring, c, maps, grid, 1, C)),
            (_consume, (ring, c, maps, grid, 2, C)),
        ][: 1 + C.GROUPS],
        worker_num_warps=[4 if C.BLOCKS > 1 else 1, 4, 4][: C.GROUPS],
        worker_num_regs=[40, 232][: C.GROUPS] if C.GROUPS < 3 else [32, 160, 160],
    )

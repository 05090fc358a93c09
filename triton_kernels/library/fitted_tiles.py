"""16-bit or TF32 on Hopper: persistent and warp-specialized, with multicast, a deferred epilogue
and PDL, or with split-K in a cluster or through a workspace. The cost model chooses the tile,
whether to swap the operands, the cluster and the switches.

If it is gated, each warpgroup multiplies the same columns of both weights, so that an element's
gate and its `up` meet in one thread.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma

from ..gemm.s20_split_k import partial_sums
from ..include.gluon_pipeline import advance, new_slabs
from .cluster import cluster_meet
from .cluster_reduction import reduce_in_cluster
from .cluster_ring import FULL, STRIPS, WHOLE, empties_of, new_ring, release, wait
from .epilogue import Epilogue
from .fitted_producer import corner_of, own_steps, own_tiles, produce, start_ahead
from .partitions import keep_apart, meet
from .strip_epilogue import finish_chunk, place_of
from .strips import finished, in_chunks, in_flight, multiply, plus_residual, zeros
from .trigger import AFTER_MAIN_LOOP, await_dependencies, let_next_kernel_start


@gluon.jit
def _places(c: Epilogue, corner: gl.tuple, GROUP: gl.constexpr, C: gl.constexpr) -> gl.tuple:
    COUNT: gl.constexpr = C.OWN_STRIPS // C.PRODUCTS
    places: gl.tuple = ()
    for strip in gl.static_range(GROUP * COUNT, (GROUP + 1) * COUNT):
        places += (place_of(c, corner, strip, C.LENGTH, C),)
    return places


@gluon.jit
def _consume(
    ring: gl.tuple,
    c: Epilogue,
    maps: gl.tuple,
    grid: gl.tuple,
    first_corner: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    first, end, stride = own_tiles(grid, C)
    split, _, steps = own_steps(grid, C)
    result = partial_sums(c.data, c, split).data if C.TO_WORKSPACE else c.data
    stores = result, maps, None if maps[0] is None else new_slabs(maps[0], 2)
    is_deep = steps > C.STAGES  # or one warpgroup could get a whole tile ahead of the other

    empties, results = empties_of(ring, C), zeros(ring, C)
    held = in_chunks(results, C)[: C.HELD]
    slot, phase, previous_slot, turn = 0, 0, 0, gl.to_tensor(0)
    if C.CLUSTER > 1:
        cluster_meet(C)
    await_dependencies(C)
    places = _places(c, first_corner, GROUP, C)
    for index in range(first, end, stride):
        accs = in_flight(results, C)
        gl.assume(steps > 0)  # or ptxas may serialize the wgmmas
        for step in range(steps):
            if C.LEAD and GROUP == 1:
                meet(True, is_deep & (step == steps - C.LEAD))
            wait(ring, FULL, slot, phase, C)
            accs = multiply(ring, slot, accs, step > 0, GROUP, C)
            if C.B_IN_REGISTERS:
                release(empties, slot, True, C)
            else:
                release(empties, previous_slot, step > 0, C)
            previous_slot = slot
            slot, phase = advance(slot, phase, C.STAGES)
            for i in gl.static_range(C.HELD):  # of the tile before, during this step
                if (step == i) & (index != first):
                    turn = finish_chunk(c, stores, turn, places[0], i, held[i], C)
        if C.LEAD and GROUP == 0:
            meet(False, is_deep)

        if not C.ONE_TILE:
            places = _places(c, corner_of(index, c, grid, C), GROUP, C)
        if index + stride >= end:
            let_next_kernel_start(AFTER_MAIN_LOOP, C)
        results = finished(accs, C)
        if not C.B_IN_REGISTERS:
            release(empties, previous_slot, True, C)
        for strip in gl.static_range(C.ALL_STRIPS * C.RESIDUAL_IN_RING):
            wait(ring, FULL, slot, phase, C)
            if strip // C.OWN_STRIPS == GROUP:
                results = plus_residual(results, ring, slot, strip % C.OWN_STRIPS, C)
            release(empties, slot, True, C)
            slot, phase = advance(slot, phase, C.STAGES)
        chunks = in_chunks(results, C)
        if C.SPLITS > 1:
            reduce_in_cluster(ring, c, stores, first_corner, [x[0] for x in chunks], GROUP, C)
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
def take_roles(
    sources: gl.tuple, c: Epilogue, maps: gl.tuple, grid: gl.tuple, C: gl.constexpr
) -> None:
    corner = corner_of(own_tiles(grid, C)[0], c, grid, C)
    ring = new_ring(sources[0].dtype, C)
    if C.AHEAD:
        start_ahead(ring, sources, grid, corner, C)
    # Each warpgroup is a partition of its own, so that none waits for another. In a cluster the
    # producer is a whole warpgroup, because its barrier also waits for idle warps.
    gl.warp_specialize(
        [
            (_consume, (ring, c, maps, grid, corner, 0, C)),
            (produce, (ring, sources, c, grid, corner, C)),
            (_consume, (ring, c, maps, grid, corner, 1, C)),
            (_consume, (ring, c, maps, grid, corner, 2, C)),
        ][: 1 + C.GROUPS],
        worker_num_warps=[4 if C.BLOCKS > 1 else 1, 4, 4][: C.GROUPS],
        worker_num_regs=[40 if C.GROUPS < 3 else 32, C.REGISTERS, C.REGISTERS][: C.GROUPS],
    )
    ring[0][WHOLE]._keep_alive()  # Triton does not see that PTX uses them
    ring[0][STRIPS]._keep_alive()


@gluon.jit(do_not_specialize=["m", "rows", "cols", "steps"])
def gemm_fitted_tiles(
    whole: tma.tensor_descriptor,
    strips: tma.tensor_descriptor,
    third: tma.tensor_descriptor,
    c: Epilogue,
    c_map: tma.tensor_descriptor,
    preactivation_map: tma.tensor_descriptor,
    up_map: tma.tensor_descriptor,
    m: gl.tensor,
    rows: gl.tensor,
    cols: gl.tensor,
    steps: gl.tensor,
    C: gl.constexpr,
) -> None:
    """`third` is the second weight, or the residual. `rows` and `cols` count clusters. C's rows
    come apart from it, as `m`, or Triton would compile again for whether 16 divides them.
    """
    take_roles(
        (whole, strips, third)[: 2 + (third is not None)],
        Epilogue(c.data, m, *c[2:]),
        (c_map, preactivation_map, up_map),
        (rows, cols, steps),
        C,
    )

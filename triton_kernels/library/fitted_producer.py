"""Which tiles and steps a block of `fitted_tiles` takes, and loading them.

`grid` counts clusters down and across, and the steps along K. `maps` are the kernel's first
descriptors: the whole slab's, the strips', and the second weight's or the residual's.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..include.gluon_pipeline import advance
from .cluster import cluster_meet, is_first_warp, own_tile, rank_in_cluster
from .cluster_ring import EMPTY, STRIPS, WHOLE, claim, load_slab, wait
from .edge_tiles import corner_inside
from .epilogue import Epilogue
from .trigger import await_dependencies


@gluon.jit
def own_tiles(grid: gl.tuple, C: gl.constexpr) -> gl.tuple:
    """Its cluster's, as the start, the end and the stride of a range."""
    first, tiles = gl.program_id(0) // C.BLOCKS, grid[0] * grid[1]
    if C.TO_WORKSPACE:
        first %= tiles
    return (first, first + 1, 1) if C.ONE_TILE else (first, tiles, gl.num_programs(0) // C.BLOCKS)


@gluon.jit
def own_steps(grid: gl.tuple, C: gl.constexpr) -> gl.tuple:
    """Its split of K, the first step of that, and their count."""
    if C.TO_WORKSPACE:
        blocks = grid[0] * grid[1] * C.BLOCKS
        split, splits = gl.program_id(0) // blocks, gl.num_programs(0) // blocks
    else:
        split, splits = rank_in_cluster(C) // C.CLUSTER, C.SPLITS
    each, rest = grid[2] // splits, grid[2] % splits
    return split, split * each + min(split, rest), each + (split < rest)


@gluon.jit
def corner_of(index: gl.tensor, c: Epilogue, grid: gl.tuple, C: gl.constexpr) -> gl.tuple:
    row, col = own_tile(index, grid, C)
    top, left = corner_inside(row, col, c, C.BM, C.BN, C.A_TRANSPOSED)
    return top, left


@gluon.jit
def start_ahead(
    ring: gl.tuple, maps: gl.tuple, grid: gl.tuple, corner: gl.tuple, C: gl.constexpr
) -> None:
    """Triton takes some 0.2 µs to start the partitions. The first slabs arrive meanwhile."""
    if is_first_warp():
        _, begin, steps = own_steps(grid, C)
        _load_steps(ring, maps, 0, 0, corner, begin, 0, min(steps, C.AHEAD), C)


@gluon.jit
def produce(
    ring: gl.tuple, maps: gl.tuple, c: Epilogue, grid: gl.tuple, corner: gl.tuple, C: gl.constexpr
) -> None:
    """`corner` is the first tile's."""
    if C.CLUSTER > 1:
        cluster_meet(C)  # no block may signal another's barriers before they are set up
    if not C.IN_PTX or is_first_warp():
        first, end, stride = own_tiles(grid, C)
        _, begin, steps = own_steps(grid, C)
        slot, phase = min(steps, C.AHEAD) if C.AHEAD else 0, 0
        for index in range(first, end, stride):
            slot, phase = _load_steps(ring, maps, slot, phase, corner, begin, C.AHEAD, steps, C)
            for strip in gl.static_range(C.ALL_STRIPS * C.RESIDUAL_IN_RING):
                claim(ring, slot, phase, C.BM * 128, C)
                at = corner[0], corner[1] + 64 * strip
                load_slab(ring, WHOLE, slot, 0, maps[2], _name(2), at, False, C)
                slot, phase = advance(slot, phase, C.STAGES)
            corner = corner_of(index + stride, c, grid, C)
        if C.CLUSTER > 1:  # no block may exit while others still signal its barriers
            for _slot in range(C.STAGES):
                wait(ring, EMPTY, slot, phase ^ 1, C)
                slot, phase = advance(slot, phase, C.STAGES)
    if C.SPLITS > 1:
        cluster_meet(C)


@gluon.jit
def _load_steps(
    ring: gl.tuple,
    maps: gl.tuple,
    first_slot: gl.tensor,
    first_phase: gl.tensor,
    corner: gl.tuple,
    begin: gl.tensor,
    FIRST: gl.constexpr,
    end: gl.tensor,
    C: gl.constexpr,
) -> gl.tuple:
    """FIRST and `end` count from `begin`. Returns the next position in the ring."""
    ROWS: gl.constexpr = C.LOADED[WHOLE] + C.STRIP_LOADS * C.LOADED[STRIPS]
    slot, phase = first_slot, first_phase
    along, across = corner if C.SWAPPED else (corner[1], corner[0])
    for step in range(FIRST, end):
        k = (begin + step) * C.BK
        claim(ring, slot, phase, ROWS * C.BK * maps[0].dtype.primitive_bitwidth // 8, C)
        if step == FIRST:  # last, so that all else is ready by then
            await_dependencies(C)
        load_slab(ring, WHOLE, slot, 0, maps[0], _name(0), (along, k), True, C)
        for i in gl.static_range(C.STRIP_LOADS):
            x, start = maps[1 + i % C.PRODUCTS], across + 64 * (i // C.PRODUCTS)
            load_slab(ring, STRIPS, slot, i, x, _name(1 + i % C.PRODUCTS), (start, k), True, C)
        slot, phase = advance(slot, phase, C.STAGES)
    return slot, phase


@gluon.constexpr_function
def _name(descriptor: int) -> str:
    """In PTX, of one of the `maps`. Each is five parameters."""
    return f"gemm_fitted_tiles_param_{5 * descriptor}"

"""The ring of `fitted_tiles`: with Gluon's own barriers and loads, or with those of `cluster.py`.

wgmma's first operand is a strip of 64 rows of A, or with swapped operands of 64 columns of B. Its
second is a part of the other operand's slab, which is cut into powers of two. So there is a kind of
slab for each part, and a last kind for the strips.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..compat import tma_load
from ..include import gluon_pipeline
from . import cluster
from .cluster import rank_in_cluster

FULL, EMPTY, REDUCED = map(gl.constexpr, range(3))
"""The kinds of mbarrier. Each slot has one of the first two."""


@gluon.jit
def new_ring(dtype: gl.constexpr, C: gl.constexpr) -> gl.tuple:
    """The slabs of each kind, and the mbarriers."""
    slabs: gl.tuple = ()
    for kind in gl.static_range(len(C.SIDES)):
        slabs += (_new_slabs(dtype, kind, C),)
    if not C.IN_PTX:
        full = gluon_pipeline.new_barriers(C.STAGES, 1)
        barriers = full, gluon_pipeline.new_barriers(C.STAGES, C.GROUPS)
    else:
        barriers = cluster.new_barriers(C.ARRIVALS)
    return slabs, barriers


@gluon.jit
def _new_slabs(
    dtype: gl.constexpr, KIND: gl.constexpr, C: gl.constexpr
) -> gl.shared_memory_descriptor:
    COUNT: gl.constexpr = C.COUNTS[KIND]
    SIDE: gl.constexpr = C.SIDES[KIND]
    SHAPE: gl.constexpr = [COUNT, SIDE, C.BK] if _is_k_major(KIND, C) else [COUNT, C.BK, SIDE]
    return gl.allocate_shared_memory(
        dtype, SHAPE, gl.NVMMASharedLayout(128, dtype.primitive_bitwidth)
    )


@gluon.constexpr_function
def _is_strips(kind: int, C: gl.constexpr) -> bool:
    return bool(kind == len(C.SIDES.value) - 1)


@gluon.constexpr_function
def _is_of_b(kind: int, C: gl.constexpr) -> bool:
    return bool(_is_strips(kind, C) == C.SWAPPED.value)


@gluon.constexpr_function
def _is_k_major(kind: int, C: gl.constexpr) -> bool:
    return bool(C.B_TRANSPOSED.value if _is_of_b(kind, C) else not C.A_TRANSPOSED.value)


@gluon.jit
def start_of_slabs() -> gl.tensor:
    """`C.OFFSETS` count from this address."""
    return cluster.ptx("mov.u32 $0, global_smem;", (), True)


@gluon.jit
def barrier_at(ring: gl.tuple, KIND: gl.constexpr, slot: gl.tensor, C: gl.constexpr) -> gl.tensor:
    return ring[1][KIND].index(slot) if not C.IN_PTX else ring[1] + 8 * (KIND * C.STAGES + slot)


@gluon.jit
def wait(
    ring: gl.tuple, KIND: gl.constexpr, slot: gl.tensor, phase: gl.tensor, C: gl.constexpr
) -> None:
    if not C.IN_PTX:
        mbarrier.wait(barrier_at(ring, KIND, slot, C), phase)
    else:
        cluster.wait(barrier_at(ring, KIND, slot, C), phase)


@gluon.jit
def claim(
    ring: gl.tuple, slot: gl.tensor, phase: gl.tensor, BYTES: gl.constexpr, C: gl.constexpr
) -> None:
    """The producer waits for a slot, and announces what will land in it."""
    wait(ring, EMPTY, slot, phase ^ 1, C)
    if not C.IN_PTX:
        mbarrier.expect(barrier_at(ring, FULL, slot, C), BYTES)
    else:
        cluster.arrive_and_expect(barrier_at(ring, FULL, slot, C), BYTES)


@gluon.jit
def empties_of(ring: gl.tuple, C: gl.constexpr) -> gl.tensor:
    """Where a consumer releases slots: in every block that fills them."""
    if not C.IN_PTX:
        return ring[1][EMPTY]
    else:
        return cluster.twin_for_lane(barrier_at(ring, EMPTY, 0, C), C)


@gluon.jit
def release(empties: gl.tensor, slot: gl.tensor, wanted: gl.tensor, C: gl.constexpr) -> None:
    if not C.IN_PTX:
        gluon_pipeline.release(empties, slot, wanted)
    else:
        cluster.arrive(gl.where(wanted, empties, 0), 8 * slot, C)


@gluon.jit
def strip_at(
    ring: gl.tuple, slot: gl.tensor, strip: gl.constexpr, C: gl.constexpr
) -> gl.shared_memory_descriptor:
    """As wgmma takes it: 64×BK."""
    KIND: gl.constexpr = len(C.SIDES) - 1
    slab = ring[0][KIND].index(slot * C.ALL_STRIPS + strip)
    return gluon_pipeline.transposed_if(slab, not _is_k_major(KIND, C))


@gluon.jit
def part_at(
    ring: gl.tuple, slot: gl.tensor, part: gl.constexpr, C: gl.constexpr
) -> gl.shared_memory_descriptor:
    """Likewise: BK × its side."""
    return gluon_pipeline.transposed_if(ring[0][part].index(slot), _is_k_major(part, C))


@gluon.jit
def load_slab(
    ring: gl.tuple,
    KIND: gl.constexpr,
    slot: gl.tensor,
    index: gl.tensor,
    x: tma.tensor_descriptor,
    MAP: gl.constexpr,
    corner: gl.tuple,
    MAY_SHARE: gl.constexpr,
    C: gl.constexpr,
) -> None:
    """Into the slab of that kind and index. `corner` is its first row or column, and its first k.
    Blocks that share it each load some rows of every box, and the TMA delivers them to all.
    """
    K_MAJOR: gl.constexpr = _is_k_major(KIND, C)
    ROOM: gl.constexpr = C.SIDES[KIND] if K_MAJOR else C.BK
    IS_LOW: gl.constexpr = K_MAJOR and not _is_of_b(KIND, C) and C.BM < ROOM
    ROWS: gl.constexpr = C.BM if IS_LOW else ROOM  # wgmma reads on, for results that are not stored
    row, col = corner if K_MAJOR else (corner[1], corner[0])
    landed = barrier_at(ring, FULL, slot, C)
    if not C.IN_PTX:
        slab = ring[0][KIND].index(index)
        tma_load(x, (row, col), landed, slab.slice(0, ROWS) if IS_LOW else slab)
    else:
        SHARERS: gl.constexpr = 1 if not MAY_SHARE else C.DOWN if _is_of_b(KIND, C) else C.CLUSTER_N
        STRIDE: gl.constexpr = 1 if _is_of_b(KIND, C) else C.DOWN
        FROM_ZERO: gl.constexpr = ((1 << SHARERS * STRIDE) - 1) // ((1 << STRIDE) - 1)
        BOXES: gl.constexpr = C.SIDES[KIND] * C.BK // ROOM // x.block_shape[1]
        ONCE: gl.constexpr = C.READS_B_ONCE and _is_of_b(KIND, C)
        sharer = rank_in_cluster(C) // STRIDE % SHARERS
        ranks = FROM_ZERO << (rank_in_cluster(C) - sharer * STRIDE) if SHARERS > 1 else None
        down = sharer * x.block_shape[0]
        first = start_of_slabs() + C.OFFSETS[KIND] + 128 * down
        if down < ROWS:  # a box has at least 8
            for box in gl.static_range(BOXES):
                to = first + 128 * ROOM * (index * BOXES + box)
                at = row + down, col + box * x.block_shape[1]
                cluster.load_box(MAP, at, landed, to, ranks, ONCE)

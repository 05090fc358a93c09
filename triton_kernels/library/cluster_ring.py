"""The ring of `fitted_tiles`: with Gluon's own barriers and loads, or with those of `cluster.py`.

wgmma's first operand is a strip of 64 rows of A, or with swapped operands of 64 columns of B. Its
second is the other operand's whole slab. Those are the two kinds of slab.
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
WHOLE, STRIPS = map(gl.constexpr, range(2))


@gluon.jit
def new_ring(dtype: gl.constexpr, C: gl.constexpr) -> gl.tuple:
    """The slabs of each kind, and the mbarriers."""
    slabs = _new_slabs(dtype, WHOLE, C), _new_slabs(dtype, STRIPS, C)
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
    K_LAST: gl.constexpr = is_k_major(KIND, C) or SIDE < 64  # as only PTX reads those otherwise
    SHAPE: gl.constexpr = [COUNT, SIDE, C.BK] if K_LAST else [COUNT, C.BK, SIDE]
    return gl.allocate_shared_memory(
        dtype, SHAPE, gl.NVMMASharedLayout(128, dtype.primitive_bitwidth)
    )


@gluon.constexpr_function
def _is_of_b(kind: int, C: gl.constexpr) -> bool:
    return bool(kind) == bool(C.SWAPPED.value)


@gluon.constexpr_function
def is_k_major(kind: int, C: gl.constexpr) -> bool:
    return bool(C.B_TRANSPOSED.value if _is_of_b(kind, C) else not C.A_TRANSPOSED.value)


@gluon.jit
def start_of_slabs() -> gl.tensor:
    """`C.OFFSETS` count from this address."""
    return cluster.ptx("mov.u32 $0, global_smem;", (), True)


@gluon.jit
def slab_address(KIND: gl.constexpr, slot: gl.tensor, C: gl.constexpr) -> gl.tensor:
    return start_of_slabs() + C.OFFSETS[KIND] + slot * C.SLOT_BYTES[KIND]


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
    slab = ring[0][STRIPS].index(slot * C.ALL_STRIPS + strip)
    return gluon_pipeline.transposed_if(slab, not is_k_major(STRIPS, C))


@gluon.jit
def piece_at(
    ring: gl.tuple, slot: gl.tensor, piece: gl.constexpr, C: gl.constexpr
) -> gl.shared_memory_descriptor:
    """Likewise: BK × its length. Gluon can see a slab only in pieces that are powers of two."""
    slab = ring[0][WHOLE].index(slot * C.PIECES + piece)
    return gluon_pipeline.transposed_if(slab, is_k_major(WHOLE, C))


@gluon.jit
def load_slab(
    ring: gl.tuple,
    KIND: gl.constexpr,
    slot: gl.tensor,
    NTH: gl.constexpr,
    x: tma.tensor_descriptor,
    MAP: gl.constexpr,
    corner: gl.tuple,
    MAY_SHARE: gl.constexpr,
    C: gl.constexpr,
) -> None:
    """The slot's nth of that kind. `corner` is its first row or column, and its first k.
    Blocks that share it each load some rows of every box, and the TMA delivers them to all.
    """
    K_MAJOR: gl.constexpr = is_k_major(KIND, C)
    SIDE: gl.constexpr = C.LOADED[KIND]
    row, col = corner if K_MAJOR else (corner[1], corner[0])
    landed = barrier_at(ring, FULL, slot, C)
    if not C.IN_PTX:
        slab = ring[0][KIND].index(slot * (C.ALL_STRIPS if KIND == STRIPS else 1) + NTH)
        tma_load(x, (row, col), landed, slab.slice(0, SIDE) if C.SIDES[KIND] > SIDE else slab)
    else:
        SHARERS: gl.constexpr = 1 if not MAY_SHARE else C.DOWN if _is_of_b(KIND, C) else C.CLUSTER_N
        STRIDE: gl.constexpr = 1 if _is_of_b(KIND, C) else C.DOWN
        FROM_ZERO: gl.constexpr = ((1 << SHARERS * STRIDE) - 1) // ((1 << STRIDE) - 1)
        ROWS: gl.constexpr = SIDE if K_MAJOR else C.BK
        BOXES: gl.constexpr = SIDE * C.BK // ROWS // x.block_shape[1]
        ROOM: gl.constexpr = max(ROWS, 64) if K_MAJOR and KIND == STRIPS else ROWS
        EACH: gl.constexpr = ROWS // SHARERS
        ONCE: gl.constexpr = C.READS_B_ONCE and _is_of_b(KIND, C)
        sharer = rank_in_cluster(C) // STRIDE % SHARERS
        ranks = FROM_ZERO << (rank_in_cluster(C) - sharer * STRIDE) if SHARERS > 1 else None
        first = slab_address(KIND, slot, C) + 128 * (NTH * BOXES * ROOM + sharer * EACH)
        for box in gl.static_range(BOXES):
            for down in gl.static_range(0, EACH, EACH if EACH <= 256 else EACH // 2):
                at = row + sharer * EACH + down, col + box * x.block_shape[1]
                cluster.load_box(MAP, at, landed, first + 128 * (box * ROOM + down), ranks, ONCE)

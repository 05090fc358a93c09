"""Split-K's reduction through distributed shared memory, for `fitted_tiles`.

The blocks of a tile take its chunks in turn. Each sends every chunk to the block that takes it,
into the ring's place, where a thread's values keep the order of its registers.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..include.gluon_pipeline import wgmma_layout
from .cluster import (
    arrive_and_expect,
    cluster_meet,
    is_first_warp,
    rank_in_cluster,
    thread_in_warpgroup,
    wait,
)
from .cluster_ring import REDUCED, barrier_at, start_of_slabs
from .epilogue import Epilogue
from .strip_epilogue import finish_chunk, place_of


@gluon.jit
def reduce_in_cluster(
    ring: gl.tuple,
    c: Epilogue,
    stores: gl.tuple,
    corner: gl.tuple,
    chunks: gl.tuple,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> None:
    """Finishes those of a warpgroup's chunks that this block takes."""
    EACH: gl.constexpr = len(chunks) // C.OWN_STRIPS
    BEFORE: gl.constexpr = GROUP * len(chunks)
    cluster_meet(C)  # every block is done with its ring
    _send(ring, chunks, GROUP, C)
    top, left = corner
    first, turn = (rank_in_cluster(C) // C.CLUSTER + BEFORE * (C.SPLITS - 1)) % C.SPLITS, 0
    for chunk in range(first, len(chunks), C.SPLITS):
        start = min(chunk % EACH * C.CHUNK, C.LENGTH - C.CHUNK)
        own = (top + start, left) if C.SWAPPED else (top, left + start)
        place = place_of(c, own, GROUP * C.OWN_STRIPS + chunk // EACH, C.CHUNK, C)
        turn = finish_chunk(c, stores, turn, place, 0, (_total_of(BEFORE + chunk, C),), C)


@gluon.jit
def _addresses(chunk: gl.tensor, split: gl.tensor, C: gl.constexpr) -> gl.tensor:
    """Of a thread's values, in fours. Those are 8 of the length."""
    LAYOUT: gl.constexpr = wgmma_layout(C.CHUNK)
    place = chunk // C.SPLITS * C.SPLITS + split
    along = place * C.CHUNK + gl.arange(0, C.CHUNK, gl.SliceLayout(0, LAYOUT)) // 8 * 8
    first = start_of_slabs() + 16 * thread_in_warpgroup()
    return gl.full((64, C.CHUNK), first, gl.int32, LAYOUT) + 256 * along[None, :]


@gluon.jit
def _send(ring: gl.tuple, chunks: gl.tuple, GROUP: gl.constexpr, C: gl.constexpr) -> None:
    """The network between the SMs is slow, even from a block to itself."""
    TEXT: gl.constexpr = (
        "{.reg .b32 to, landed; .reg .pred own; setp.eq.u32 own, $12, $20;"
        "mapa.shared::cluster.u32 to, $8, $12; mapa.shared::cluster.u32 landed, $16, $12;"
        "@own st.shared.v4.b32 [$8], {$4, $5, $6, $7};"
        "@!own st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
        " [to], {$4, $5, $6, $7}, [landed];}"
    )
    rank, landed = rank_in_cluster(C), barrier_at(ring, REDUCED, 0, C)
    for i in gl.static_range(len(chunks)):
        chunk = GROUP * len(chunks) + i
        taker = rank % C.CLUSTER + chunk % C.SPLITS * C.CLUSTER
        values = chunks[i], _addresses(chunk, rank // C.CLUSTER, C), taker, landed, rank
        gl.inline_asm_elementwise(TEXT, "=r,=r,=r,=r" + ",r" * 20, values, gl.int32, False, 4)
    if GROUP == 0 and is_first_warp():
        taken = gl.cdiv(C.GROUPS * len(chunks) - rank // C.CLUSTER, C.SPLITS)
        arrive_and_expect(landed, taken * (C.SPLITS - 1) * C.CHUNK * 256)
    wait(landed, 0)


@gluon.jit
def _total_of(chunk: gl.tensor, C: gl.constexpr) -> gl.tensor:
    """Of a chunk that this block takes. Every block adds in the same order."""
    TEXT: gl.constexpr = "ld.shared.v4.b32 {$0, $1, $2, $3}, [$4];"
    total = gl.zeros((64, C.CHUNK), gl.float32, wgmma_layout(C.CHUNK))
    for split in gl.static_range(C.SPLITS):
        at = _addresses(chunk, split, C)
        total += gl.inline_asm_elementwise(TEXT, "=r,=r,=r,=r,r,r,r,r", [at], gl.float32, False, 4)
    return total

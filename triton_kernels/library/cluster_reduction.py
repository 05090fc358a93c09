"""Split-K's reduction through distributed shared memory, for `fitted_tiles`.

The blocks of a tile take its chunks in turn. Each sends every chunk to the block that takes it,
into the ring's place, where a thread's values keep the order of its registers.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..include.gluon_pipeline import wgmma_layout
from .cluster import arrive_and_expect, rank_in_cluster, thread_in_warpgroup, wait
from .cluster_ring import REDUCED, barrier_at, start_of_slabs


@gluon.jit
def _addresses(
    chunk: gl.tensor,
    split: gl.tensor,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tensor:
    """Of a thread's values, in fours. Those are 8 of the length."""
    LAYOUT: gl.constexpr = wgmma_layout(C.CHUNK)
    place = (chunk // C.SPLITS * C.SPLITS + split) * C.GROUPS + GROUP
    along = place * C.CHUNK + gl.arange(0, C.CHUNK, gl.SliceLayout(0, LAYOUT)) // 8 * 8
    first = start_of_slabs() + 16 * thread_in_warpgroup()
    return gl.full((64, C.CHUNK), first, gl.int32, LAYOUT) + 256 * along[None, :]


@gluon.jit
def send(ring: gl.tuple, chunks: gl.tuple, GROUP: gl.constexpr, C: gl.constexpr) -> None:
    """Once the whole cluster is done with its rings."""
    TEXT: gl.constexpr = (
        "{.reg .b32 to, landed;"
        "mapa.shared::cluster.u32 to, $8, $12; mapa.shared::cluster.u32 landed, $16, $12;"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
        " [to], {$4, $5, $6, $7}, [landed];}"
    )
    rank, landed = rank_in_cluster(C), barrier_at(ring, REDUCED, 0, C)
    for i in gl.static_range(len(chunks)):
        to = _addresses(i, rank // C.CLUSTER, GROUP, C)
        values = chunks[i], to, rank % C.CLUSTER + i % C.SPLITS * C.CLUSTER, landed
        gl.inline_asm_elementwise(TEXT, "=r,=r,=r,=r" + ",r" * 16, values, gl.int32, False, 4)
    if GROUP == 0 and thread_in_warpgroup() == 0:
        taken = gl.cdiv(len(chunks) - rank // C.CLUSTER, C.SPLITS)
        arrive_and_expect(landed, taken * C.SPLITS * C.GROUPS * C.CHUNK * 256)
    wait(landed, 0)


@gluon.jit
def total_of(chunk: gl.tensor, GROUP: gl.constexpr, C: gl.constexpr) -> gl.tensor:
    """Of a chunk that this block takes. Every block adds in the same order."""
    TEXT: gl.constexpr = "ld.shared.v4.b32 {$0, $1, $2, $3}, [$4];"
    total = gl.zeros((64, C.CHUNK), gl.float32, wgmma_layout(C.CHUNK))
    for split in gl.static_range(C.SPLITS):
        at = _addresses(chunk, split, GROUP, C)
        total += gl.inline_asm_elementwise(TEXT, "=r,=r,=r,=r,r,r,r,r", [at], gl.float32, False, 4)
    return total

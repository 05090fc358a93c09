"""Clusters whose blocks are programs of their own, in inline PTX. Gluon's clusters spread one
program over their blocks, and 3.6 has no multicast.

Ranks go down the tiles, then across, and then along K. Shared memory is given by its address.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..include.tile_order import grouped_order

_FROM_LANE_0 = gl.constexpr("shfl.sync.idx.b32 $0, $1, 0, 31, -1;")


@gluon.jit
def ptx(TEXT: gl.constexpr, values: gl.tuple, IS_PURE: gl.constexpr = False) -> gl.tensor:
    """Each thread runs it. $0 is the result, and $1 and up are the 32-bit values."""
    return gl.inline_asm_elementwise(TEXT, _constraints(len(values)), values, gl.int32, IS_PURE, 1)


@gluon.constexpr_function
def _constraints(count: int) -> str:
    return "=r" + ",r" * count


@gluon.jit
def rank_in_cluster(C: gl.constexpr) -> gl.tensor:
    return gl.program_id(0) % C.BLOCKS


@gluon.jit
def own_tile(cluster: gl.tensor, grid: gl.tuple, C: gl.constexpr) -> tuple[gl.tensor, gl.tensor]:
    """In that cluster of the grouped order. At the edges it may lie outside C."""
    row, col = grouped_order(cluster, grid[0], grid[1], (C.GROUP_M - 1) // C.DOWN + 1)
    rank = rank_in_cluster(C)
    return row * C.DOWN + rank % C.DOWN, col * C.CLUSTER_N + rank // C.DOWN % C.CLUSTER_N


@gluon.jit
def cluster_meet(C: gl.constexpr) -> None:
    """Every warp of every partition must call. It orders no stores, and so costs no fence."""
    if C.BLOCKS > 1:
        ptx("barrier.cluster.arrive.relaxed; barrier.cluster.wait;", ())


@gluon.jit
def thread_in_warpgroup() -> gl.tensor:
    """Triton takes a scalar to be the same in all threads. So no block barrier may depend on it."""
    return ptx("mov.u32 $0, %tid.x;", (), True) & 127


@gluon.jit
def is_first_warp() -> gl.tensor:
    """Of a partition that is a warp or a warpgroup."""
    return gl.num_warps() == 1 or ptx(_FROM_LANE_0, (thread_in_warpgroup() >> 5,)) == 0


@gluon.jit
def _is_elected() -> gl.tensor:
    """One thread is."""
    elected = 0
    if is_first_warp():
        elected = ptx("{.reg .pred p; elect.sync _|p, -1; selp.u32 $0, 1, 0, p;}", ())
    return elected != 0


@gluon.jit
def new_barriers(ARRIVALS: gl.constexpr) -> gl.tensor:
    """The address of an mbarrier for each count. They take static shared memory, in a size that
    keeps Triton's aligned. Called by the whole partition, before the others start.
    """
    first = ptx("{.shared .align 1024 .b64 barriers[128]; mov.u32 $0, barriers;}", ())
    if _is_elected():
        for i in gl.static_range(len(ARRIVALS)):
            count = gl.to_tensor(ARRIVALS[i])
            ptx("mbarrier.init.shared::cta.b64 [$1], $2;", (first + 8 * i, count))
        ptx("fence.proxy.async.shared::cta; fence.mbarrier_init.release.cluster;", ())
    ptx("bar.warp.sync -1;", ())  # the first warp may use them at once
    return first


@gluon.jit
def wait(barrier: gl.tensor, phase: gl.tensor) -> None:
    TEXT: gl.constexpr = (
        "{.reg .pred done; retry: mbarrier.try_wait.parity.shared::cta.b64 done, [$1], $2;"
        "@!done bra retry;}"
    )
    ptx(TEXT, (barrier, phase))


@gluon.jit
def arrive_and_expect(barrier: gl.tensor, size: gl.tensor) -> None:
    """A whole warp calls this and `load_box`, and one thread acts. In a branch of its own, that
    thread can make ptxas take every partition to be divergent.
    """
    TEXT: gl.constexpr = (
        "{.reg .pred p; elect.sync _|p, -1;"
        "@p mbarrier.arrive.expect_tx.shared::cta.b64 _, [$1], $2;}"
    )
    ptx(TEXT, (barrier, size))


@gluon.jit
def twin_for_lane(barrier: gl.tensor, C: gl.constexpr) -> gl.tensor:
    """Each of a warp's first lanes gets the mbarrier in one of the blocks with this split of K.
    The others get 0. A shuffle keeps ptxas from working that out again at each use.
    """
    lane = thread_in_warpgroup() & 31
    if C.BLOCKS > 1:
        rank = rank_in_cluster(C) // C.CLUSTER * C.CLUSTER + lane % C.CLUSTER
        barrier = ptx("mapa.shared::cluster.u32 $0, $1, $2;", (barrier, rank))
    return ptx("shfl.sync.bfly.b32 $0, $1, 0, 31, -1;", (gl.where(lane < C.CLUSTER, barrier, 0),))


@gluon.jit
def arrive(twin: gl.tensor, offset: gl.tensor, C: gl.constexpr) -> None:
    """At the mbarrier so many bytes after `twin`, unless that is 0."""
    SPACE: gl.constexpr = "cluster" if C.BLOCKS > 1 else "cta"
    TEXT: gl.constexpr = (
        f"{{.reg .pred p; setp.ne.u32 p, $1, 0; @p mbarrier.arrive.shared::{SPACE}.b64 _, [$2];}}"
    )
    ptx(TEXT, (twin, twin + offset))


@gluon.jit
def load_box(
    MAP: gl.constexpr,
    corner: gl.tuple,
    landed: gl.tensor,
    box: gl.tensor,
    ranks: gl.tensor,
    EVICT_FIRST: gl.constexpr,
) -> None:
    """MAP names the kernel's parameter that holds the tensor map. With `ranks`, one read lands in
    `box`, and reports to `landed`, in each block whose rank has its bit set.
    """
    TEXT: gl.constexpr = _load_in_ptx(MAP, ranks is not None, EVICT_FIRST)
    ptx(TEXT, (corner[0], corner[1], landed, box, 0 if ranks is None else ranks))


@gluon.constexpr_function
def _load_in_ptx(tensor_map: str, multicasts: bool, evict_first: bool) -> str:
    how = ".multicast::cluster" * multicasts + ".L2::cache_hint" * evict_first
    more = ", ranks" * multicasts + ", policy" * evict_first
    return (
        "{.reg .b16 ranks; .reg .b64 map, policy; .reg .pred p;"
        "elect.sync _|p, -1; cvt.u16.u32 ranks, $5;"
        f"mov.b64 map, {tensor_map}; cvta.param.u64 map, map;"
        "createpolicy.fractional.L2::evict_first.b64 policy;"
        f"@p cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes{how}"
        f" [$4], [map, {{$2, $1}}], [$3]{more};}}"
    )

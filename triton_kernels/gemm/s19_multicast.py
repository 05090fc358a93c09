"""Clusters with TMA multicast, in Gluon: plain Triton cannot ask for a multicast.

Limit:  programs in one column of tiles each read the same slabs of B from the L2.
Idea:   one program spans a cluster of two blocks, and each layout says how they divide it: each
        has half of A and of C, and all of B. One block loads B, and the TMA delivers it to both.
        A slot is then free only when both are done with it. On Triton 3.6, both still load B.
Inputs: as for the persistent kernel, but A row-major.
"""

import functools

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..compat import (
    HAS_MULTICAST,
    barriers_for_a_pair,
    cluster_barrier,
    publish_barriers,
    tma_load,
    tma_store,
)
from ..core.plan import Config, Plan, needs
from ..core.select.heuristics import best_fit
from ..include.gluon_pipeline import swizzled_descriptor
from ..include.tile_order import grouped_order
from ..include.tma import Descriptor
from ..runtime import gemm_stage


@gluon.jit
def _start_copies(
    ring: gl.tuple,
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    top: gl.tensor,
    left: gl.tensor,
    step: gl.tensor,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    a_slabs, b_slabs, full = ring
    slot, k = step % full.shape[0], step * a.block_shape[1]
    landed, wanted = full.index(slot), k < a.shape[1]
    mbarrier.expect(landed, a.block_type.nbytes // 2 + b.block_type.nbytes, wanted)
    tma_load(a, [top, k], landed, a_slabs.index(slot), wanted)
    b_corner = (left, k) if B_TRANSPOSED else (k, left)
    if HAS_MULTICAST:
        tma_load(b, b_corner, landed, b_slabs.index(slot), wanted, multicast=True)
    else:
        tma_load(b, b_corner, landed, b_slabs.index(slot), wanted)


@gluon.jit
def gemm_multicast(
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    c: tma.tensor_descriptor,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    STAGES: gl.constexpr,
    GROUP_M: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    rows, cols = gl.cdiv(c.shape[0], 2 * BM), gl.cdiv(c.shape[1], BN)
    row, col = grouped_order(gl.program_id(0), rows, cols, GROUP_M)
    top, left = row * 2 * BM, col * BN

    a_slabs = gl.allocate_shared_memory(a.dtype, [STAGES, 2 * BM, BK], a.layout)
    b_slabs = gl.allocate_shared_memory(
        b.dtype, [STAGES, b.block_shape[0], b.block_shape[1]], b.layout
    )
    full = barriers_for_a_pair(STAGES)
    for slot in gl.static_range(STAGES):
        mbarrier.init(full.index(slot), count=1)
    hopper.fence_async_shared()
    publish_barriers()
    ring = (a_slabs, b_slabs, full)
    for ahead in gl.static_range(STAGES - 1):
        _start_copies(ring, a, b, top, left, ahead, B_TRANSPOSED)

    ACC: gl.constexpr = gl.NVMMADistributedLayout(
        [3, 0], [gl.num_warps(), 1], [16, BN, 16], [[1, 0]]
    )
    acc = hopper.warpgroup_mma_init(gl.zeros((2 * BM, BN), gl.float32, ACC))
    for step in range(gl.cdiv(a.shape[1], BK)):
        now = step % STAGES
        mbarrier.wait(full.index(now), step // STAGES % 2)
        b_slab = b_slabs.index(now).permute((1, 0)) if B_TRANSPOSED else b_slabs.index(now)
        acc = hopper.warpgroup_mma(a_slabs.index(now), b_slab, acc, is_async=True)
        acc = hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(1, (acc,)))
        cluster_barrier()  # every warp is done with the step before, so its slot is free
        _start_copies(ring, a, b, top, left, step + STAGES - 1, B_TRANSPOSED)

    result = hopper.warpgroup_mma_wait(0, (acc,)).to(c.dtype)
    staged = gl.allocate_shared_memory(c.dtype, [2 * BM, BN], c.layout, result)
    hopper.fence_async_shared()
    tma_store(c, [top, left], staged)
    tma.store_wait(0)


def arguments(plan: Plan) -> tuple[object, ...]:
    halved = functools.partial(swizzled_descriptor, cga_layout=[[1, 0]])
    whole = functools.partial(swizzled_descriptor, cga_layout=[[0, 0]])
    rows, bn, bk = 2 * plan.config.bm, plan.config.bn, plan.config.bk
    a, b, c = plan.problem.operands
    return (
        Descriptor(a, (rows, bk), halved),
        Descriptor(b, (bk, bn), whole),
        Descriptor(c, (rows, bn), halved),
    )


choose_config = best_fit(Config(bm=128, bn=256, bk=64, warps=8, stages=4, group_m=8, cluster_m=2))

matmul = gemm_stage(gemm_multicast, needs.TMA_LOADS_AND_STORES, choose_config, arguments)

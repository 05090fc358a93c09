"""Warp specialization, in Gluon: plain Triton cannot assign roles to Hopper's warps.

Limit:  the warps that multiply also start the copies, and so can only do that between multiplies.
Idea:   a producer only loads and the consumers only multiply. They meet through a `full` and an
        `empty` mbarrier for each slot, and the producer hands its registers to the consumers.
Inputs: fp16 or bf16, rows aligned to 16 bytes, B row-major or transposed. sm_90a.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..compat import barrier, tma_load
from ..core.plan import Config, Plan, needs
from ..core.select.heuristics import best_fit
from ..include.gluon_pipeline import new_pipeline, swizzled_descriptor
from ..include.layouts import put_in_vectors
from ..include.matrix import Matrix
from ..include.tile_order import grouped_order
from ..include.tma import slab_descriptors
from ..runtime import gemm_stage


@gluon.jit
def _produce(
    pipeline: gl.tuple,
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    top: gl.tensor,
    left: gl.tensor,
    steps: gl.tensor,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    STAGES: gl.constexpr = full.shape[0]
    for step in range(steps):
        slot, phase = step % STAGES, step // STAGES % 2
        k = step * a.block_shape[1]
        mbarrier.wait(empty.index(slot), phase ^ 1)  # the lap before; on the first, no wait
        landed = full.index(slot)
        mbarrier.expect(landed, a.block_type.nbytes + b.block_type.nbytes)
        tma_load(a, [top, k], landed, a_slabs.index(slot))
        b_corner = (left, k) if B_TRANSPOSED else (k, left)
        tma_load(b, b_corner, landed, b_slabs.index(slot))


@gluon.jit
def _consume(
    pipeline: gl.tuple,
    c: Matrix,
    top: gl.tensor,
    left: gl.tensor,
    steps: gl.tensor,
    BM: gl.constexpr,
    BN: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    STAGES: gl.constexpr = full.shape[0]
    # Each warp owns 16 rows of the tile.
    LAYOUT: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [gl.num_warps(), 1], [16, BN, 16])

    acc = hopper.warpgroup_mma_init(gl.zeros((BM, BN), gl.float32, LAYOUT))
    for step in range(steps):
        slot, phase = step % STAGES, step // STAGES % 2
        mbarrier.wait(full.index(slot), phase)
        b_slab = b_slabs.index(slot).permute((1, 0)) if B_TRANSPOSED else b_slabs.index(slot)
        acc = hopper.warpgroup_mma(a_slabs.index(slot), b_slab, acc, is_async=True)
        # This step stays in flight, and the one before is complete.
        acc = hopper.warpgroup_mma_init(hopper.warpgroup_mma_wait(1, (acc,)))
        barrier()  # one thread arrives for all, so all must be done with the slot
        mbarrier.arrive(empty.index((step + STAGES - 1) % STAGES), pred=step > 0)
    put_in_vectors(c, top, left, hopper.warpgroup_mma_wait(0, (acc,)))


@gluon.jit
def gemm_warp_specialized(
    a: tma.tensor_descriptor,
    b: tma.tensor_descriptor,
    c: Matrix,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    STAGES: gl.constexpr,
    GROUP_M: gl.constexpr,
    B_TRANSPOSED: gl.constexpr,
) -> None:
    gl.static_assert(STAGES >= 2, "the pipeline needs at least 2 stages")
    row, col = grouped_order(gl.program_id(0), gl.cdiv(c.rows, BM), gl.cdiv(c.cols, BN), GROUP_M)
    top, left, steps = row * BM, col * BN, gl.cdiv(a.shape[1], BK)

    pipeline = new_pipeline(a, b, STAGES)
    gl.warp_specialize(
        [
            (_consume, (pipeline, c, top, left, steps, BM, BN, B_TRANSPOSED)),
            (_produce, (pipeline, a, b, top, left, steps, B_TRANSPOSED)),
        ],
        worker_num_warps=[1],
        worker_num_regs=[40],
    )


def arguments(plan: Plan) -> tuple[object, ...]:
    return *slab_descriptors(plan, swizzled_descriptor), Matrix.of(plan.problem.c)


choose_config = best_fit(Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16))

matmul = gemm_stage(gemm_warp_specialized, needs.TMA_LOADS, choose_config, arguments)

"""Split-precision fp32 (BF16x6 emulation), in Gluon: plain Triton would wait for each addition.

Limit:  the CUDA cores have a sixteenth of the tensor cores' rate, but those take no fp32.
Idea:   write each input as the sum of three bf16 terms. Of the nine products of terms, six matter.
        The tensor cores truncate as they accumulate, so they take only one step, smallest products
        first, and the CUDA cores add up the steps by Kahan summation.
Inputs: fp32, A and B row-major or transposed. sm_90a.
"""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ..core.plan import Config, Plan, needs, schedules
from ..core.problem import Operand, ceil_div
from ..core.select.heuristics import best_fit
from ..include.dependent_launch import await_earlier_kernels
from ..include.gluon_pipeline import (
    advance,
    new_barriers,
    new_slabs,
    release,
    start_copy,
    swizzled_descriptor,
    transposed_if,
    wgmma_layout,
)
from ..include.layouts import put
from ..include.matrix import Matrix, in_whole_vectors, load_tile, store_tile
from ..include.tile_order import grouped_order, row_major_order
from ..include.tma import Descriptor
from ..runtime import TritonCall, call, gemm_stage

# A step takes three slots, in this order.
LOW, MIDDLE, HIGH = map(gl.constexpr, range(3))


@gluon.jit
def _produce(
    pipeline: gl.tuple, a_terms: gl.tuple, b_terms: gl.tuple, grid: gl.tuple, C: gl.constexpr
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    rows, cols, steps = grid
    slot, phase = 0, 0
    for index in range(gl.program_id(0), rows * cols, gl.num_programs(0)):
        row, col = grouped_order(index, rows, cols, C.GROUP_M)
        for k in range(0, steps * C.BK, C.BK):
            for term in gl.static_range(3):
                mbarrier.wait(empty.index(slot), phase ^ 1)
                landed = full.index(slot)
                mbarrier.expect(landed, (C.BM + C.BN) * C.BK * 2)
                for group in gl.static_range(2):
                    top, slab = row * C.BM + 64 * group, a_slabs[group].index(slot)
                    start_copy(a_terms[term], top, k, landed, slab, C.A_TRANSPOSED)
                start_copy(
                    b_terms[term], k, col * C.BN, landed, b_slabs.index(slot), C.B_TRANSPOSED
                )
                slot, phase = advance(slot, phase, full.shape[0])


@gluon.jit
def _multiply_step(
    a: gl.tuple, b: gl.tuple, acc: gl.tensor, empty: gl.tensor, slots: gl.tuple
) -> gl.tensor:
    acc = hopper.warpgroup_mma(a[LOW], b[HIGH], acc, is_async=True)
    acc = hopper.warpgroup_mma(a[HIGH], b[LOW], acc, is_async=True)
    acc = hopper.warpgroup_mma(a[MIDDLE], b[MIDDLE], acc, is_async=True)
    acc = hopper.warpgroup_mma_wait(1, (acc,))
    release(empty, slots[LOW])
    acc = hopper.warpgroup_mma(a[MIDDLE], b[HIGH], acc, is_async=True)
    acc = hopper.warpgroup_mma(a[HIGH], b[MIDDLE], acc, is_async=True)
    acc = hopper.warpgroup_mma(a[HIGH], b[HIGH], acc, is_async=True)
    acc = hopper.warpgroup_mma_wait(1, (acc,))
    release(empty, slots[MIDDLE])
    acc = hopper.warpgroup_mma_wait(0, (acc,))
    release(empty, slots[HIGH])
    return acc


@gluon.jit
def _consume(
    pipeline: gl.tuple, c: Matrix, grid: gl.tuple, GROUP: gl.constexpr, C: gl.constexpr
) -> None:
    a_slabs, b_slabs, full, empty = pipeline
    rows, cols, steps = grid
    slot, phase = 0, 0
    for index in range(gl.program_id(0), rows * cols, gl.num_programs(0)):
        acc = gl.zeros((64, C.BN), gl.float32, wgmma_layout(C.BN))
        total = acc
        for _step in range(steps):
            slots: gl.tuple = ()
            for _term in gl.static_range(3):
                mbarrier.wait(full.index(slot), phase)
                slots += (slot,)
                slot, phase = advance(slot, phase, full.shape[0])
            a = [transposed_if(a_slabs[GROUP].index(each), C.A_TRANSPOSED) for each in slots]
            b = [transposed_if(b_slabs.index(each), C.B_TRANSPOSED) for each in slots]
            acc = _multiply_step(a, b, acc, empty, slots)

            # What the addition rounds away stays in `acc`, and so goes into the next step.
            rounded = total + acc
            acc = gl.where(gl.abs(rounded) < float("inf"), acc - (rounded - total), 0.0)
            total = rounded
        row, col = grouped_order(index, rows, cols, C.GROUP_M)
        put(c, row * C.BM + 64 * GROUP, col * C.BN, total)


@gluon.jit
def gemm_split_precision(
    a_low: tma.tensor_descriptor,
    b_low: tma.tensor_descriptor,
    a_middle: tma.tensor_descriptor,
    b_middle: tma.tensor_descriptor,
    a_high: tma.tensor_descriptor,
    b_high: tma.tensor_descriptor,
    c: Matrix,
    C: gl.constexpr,
) -> None:
    gl.static_assert(C.BM == 128, "two warpgroups take 64 rows each: BM must be 128")
    gl.static_assert(C.STAGES >= 3, "the pipeline needs a stage for each of the 3 terms")
    a_slabs = new_slabs(a_low, C.STAGES), new_slabs(a_low, C.STAGES)
    full, empty = new_barriers(C.STAGES, 1), new_barriers(C.STAGES, 2)
    pipeline = (a_slabs, new_slabs(b_low, C.STAGES), full, empty)
    steps = gl.cdiv(a_low.shape[1 - C.A_TRANSPOSED], C.BK)
    grid = (gl.cdiv(c.rows, C.BM), gl.cdiv(c.cols, C.BN), steps)
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    gl.warp_specialize(
        [
            (_consume, (pipeline, c, grid, 0, C)),
            (_consume, (pipeline, c, grid, 1, C)),
            (_produce, (pipeline, (a_low, a_middle, a_high), (b_low, b_middle, b_high), grid, C)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[232, 40],
    )


@triton.jit
def split_into_terms(
    x: Matrix,
    low: Matrix,
    middle: Matrix,
    high: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    """Runs first, on A and on B."""
    LARGEST_TERM: tl.constexpr = (2 - 2**-7) * 2**127
    row, col = row_major_order(tl.program_id(0), tl.cdiv(x.rows, BM), tl.cdiv(x.cols, BN))
    rows, cols = row * BM + tl.arange(0, BM), col * BN + tl.arange(0, BN)
    await_earlier_kernels(DEPENDENT_LAUNCH)
    whole = load_tile(x, rows, cols)

    # The low term meets only the other operand's high term, which is zero only if that operand is.
    # So an infinity goes there, and leaves its sign behind for the case that it meets another.
    is_infinite = tl.abs(whole) == float("inf")
    limit = tl.where(is_infinite, 1.0, LARGEST_TERM)
    first = tl.clamp(whole, -limit, limit).to(tl.bfloat16)
    second = tl.where(is_infinite, 0.0, whole - first).to(tl.bfloat16)
    store_tile(in_whole_vectors(high), rows, cols, first)
    store_tile(in_whole_vectors(middle), rows, cols, second)
    store_tile(in_whole_vectors(low), rows, cols, whole - first - second)


def _split(plan: Plan, *operands: Operand) -> TritonCall:
    """`operands` are an input and its terms, which it goes through as they lie in memory."""
    stored = [x.stored() for x in operands]
    blocks = ceil_div(stored[0].rows, 8) * ceil_div(stored[0].cols, 256)
    return call(
        split_into_terms,
        plan,
        *map(Matrix.of, stored),
        blocks=blocks,
        BM=8,
        BN=256,
        WARPS=4,
        STAGES=1,
    )


def calls(plan: Plan) -> list[TritonCall]:
    (a, b, c), terms, config = plan.problem.operands, plan.workspace, plan.config
    boxes = [(64, config.bk), (config.bk, config.bn)] * 3
    maps = [Descriptor(x, box, swizzled_descriptor) for x, box in zip(terms, boxes, strict=True)]
    multiply = call(gemm_split_precision, plan, *maps, Matrix.of(c), WARPS=4)
    return [_split(plan, a, *terms[::2]), _split(plan, b, *terms[1::2]), multiply]


choose_config = best_fit(
    Config(bm=128, bn=128, bk=64, warps=8, stages=7, group_m=16, dependent_launch=True)
)

matmul = gemm_stage(
    gemm_split_precision,
    needs.SPLIT_PRECISION,
    choose_config,
    schedule=schedules.persistent_on_terms,
    calls=calls,
)

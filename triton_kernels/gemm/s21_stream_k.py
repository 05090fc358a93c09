"""Stream-K.

Limit:  tiles run in waves, and the last wave leaves SMs idle. Split-K would fill them, but sends
        every tile's partial sums through memory.
Idea:   keep the full waves. Lay the steps of the remaining tiles end to end, and give the programs
        equal runs of them. A program that doesn't finish a tile hands its partial sums to the one
        that does, which adds them in a fixed order (the fixup).
Inputs: as for the persistent kernel.
"""

import triton
import triton.language as tl

from ..core.plan import Plan, needs, schedules
from ..include.tile_order import grouped_order
from ..include.tma import depth, load_slab
from ..runtime import gemm_stage
from . import s18_persistent
from .s18_persistent import choose_config, persistent_tiles


@triton.jit
def _run_start(program: tl.tensor, sharers: tl.tensor, shared_steps: tl.tensor) -> tl.tensor:
    before = min(program, sharers)
    return shared_steps // sharers * before + min(before, shared_steps % sharers)


@triton.jit
def _in_register_order(tile: tl.tensor) -> tl.tensor:
    """A tile as a vector, in the order in which wgmma leaves it in the registers. Any order is
    right, but this one reaches global memory without a detour through shared memory.
    """
    fragments = tile.reshape(tile.shape[0] // 16, 2, 8, tile.shape[1] // 8, 4, 2)
    return fragments.permute(3, 0, 2, 4, 1, 5).reshape(tile.numel)


@triton.jit
def _as_tile(vector: tl.tensor, BM: tl.constexpr, BN: tl.constexpr) -> tl.tensor:
    fragments = vector.reshape(BN // 8, BM // 16, 8, 4, 2, 2)
    return fragments.permute(1, 4, 2, 0, 3, 5).reshape(BM, BN)


@triton.jit(do_not_specialize=["sharers"])
def gemm_stream_k(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    partials: tl.tensor,
    flags: tl.tensor,
    sharers: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    steps = tl.cdiv(depth(a, A_TRANSPOSED), BK)
    leftover = rows * cols % tl.num_programs(0)
    whole_tiles, shared_steps = rows * cols - leftover, leftover * steps
    persistent_tiles(a, b, c, whole_tiles, BM, BN, BK, GROUP_M, A_TRANSPOSED, B_TRANSPOSED)

    # Programs start in any order, and may not all fit at once. So they are numbered as they get
    # here, and wait only for lower ones. Those walk their runs backwards, and so hand over their
    # sums before they wait for any.
    program = tl.atomic_add(flags + sharers, 1, sem="relaxed")
    start = _run_start(program, sharers, shared_steps)
    end = _run_start(program + 1, sharers, shared_steps)
    while end > start:
        tile = (end - 1) // steps
        origin = tile * steps
        row, col = grouped_order(whole_tiles + tile, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(max(start - origin, 0), end - origin):
            k = step * BK
            a_slab = load_slab(a, top, k, A_TRANSPOSED)
            acc = tl.dot(a_slab, load_slab(b, k, left, B_TRANSPOSED), acc)

        own, places = _in_register_order(acc), partials + tl.arange(0, BM * BN)
        if end - origin < steps:
            tl.store(places + program * (BM * BN), own, cache_modifier=".cg")
            tl.debug_barrier()  # the flag speaks for every thread
            tl.atomic_xchg(flags + program, 1, sem="release")
        else:
            giver = program
            while _run_start(giver, sharers, shared_steps) > origin:
                giver -= 1
                while tl.atomic_add(flags + giver, 0, sem="acquire") == 0:
                    pass
                own += tl.load(places + giver * (BM * BN), cache_modifier=".cg")
            c.store([top, left], _as_tile(own, BM, BN).to(c.dtype))
        end = origin


def arguments(plan: Plan) -> tuple[object, ...]:
    partials, flags = plan.workspace
    return *s18_persistent.arguments(plan), partials, flags, partials.rows


matmul = gemm_stage(
    gemm_stream_k,
    needs.in_any_layout(needs.TMA_LOADS_AND_STORES),
    choose_config,
    arguments,
    schedules.stream_k,
)

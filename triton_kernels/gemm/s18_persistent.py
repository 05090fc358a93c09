"""A persistent kernel.

Limit:  one program fills an SM, so the tensor cores idle while it stores its tile, exits, and the
        next program fills its ring.
Idea:   each SM keeps one program, which takes tile after tile. `flatten=True` fuses the two loops,
        so that loads run ahead into the next tile, and the results leave through the TMA.
Inputs: fp16 or bf16, A and B row-major or transposed. Rows of A, B and C aligned to 16 bytes, and
        those of C a multiple of 16 bytes long. sm_90a.
"""

import torch
import triton
import triton.language as tl

from ..core.plan import Config, Plan, needs, schedules
from ..core.problem import Device, Problem
from ..include.tile_order import grouped_order
from ..include.tma import Descriptor, depth, load_slab, slab_descriptors
from ..runtime import gemm_stage


@triton.jit
def persistent_tiles(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    tiles: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    """This program's share of the first `tiles` tiles."""
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    for index in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(depth(a, A_TRANSPOSED), BK)):
            k = step * BK
            a_slab = load_slab(a, top, k, A_TRANSPOSED)
            acc = tl.dot(a_slab, load_slab(b, k, left, B_TRANSPOSED), acc)
        c.store([top, left], acc.to(c.dtype))


@triton.jit
def gemm_persistent(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    tiles = tl.cdiv(c.shape[0], BM) * tl.cdiv(c.shape[1], BN)
    persistent_tiles(a, b, c, tiles, BM, BN, BK, GROUP_M, A_TRANSPOSED, B_TRANSPOSED)


def choose_config(problem: Problem, device: Device) -> Config:
    # The store stages a whole tile in shared memory, beside the ring.
    if problem.c.dtype == torch.float32:
        return Config(bm=128, bn=128, bk=64, warps=8, stages=5, group_m=16)
    return Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)


def arguments(plan: Plan) -> tuple[Descriptor, ...]:
    return *slab_descriptors(plan), Descriptor(plan.problem.c, (plan.config.bm, plan.config.bn))


matmul = gemm_stage(
    gemm_persistent,
    needs.in_any_layout(needs.TMA_LOADS_AND_STORES),
    choose_config,
    arguments,
    schedules.persistent,
)

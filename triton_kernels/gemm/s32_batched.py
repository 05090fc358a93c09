"""A batch as more tiles.

Limit:  with a launch for each product of a batch, small ones leave most SMs idle, and each pays for
        starting, for filling the ring and for its last stores.
Idea:   number the tiles of all products in one sequence, and let the persistent programs walk it.
        The descriptors get a dimension for the batch, so the TMA minds each matrix's own edges.
Inputs: as for the persistent stage, but A row-major, and a batch of each without broadcasting.
"""

from dataclasses import replace

import triton
import triton.language as tl

from ..core.plan import Plan, needs, schedules
from ..include.tile_order import grouped_order
from ..runtime import triton_kernel
from .s18_persistent import arguments, choose_config


@triton.jit
def load_from_batch(
    x: tl.tensor_descriptor,
    matrix: tl.tensor,
    top: tl.tensor,
    left: tl.tensor,
    TRANSPOSED: tl.constexpr,
) -> tl.tensor:
    """A descriptor has three dimensions for a batch, of which this needs one."""
    box = x.load([0, 0, matrix, left, top] if TRANSPOSED else [0, 0, matrix, top, left])
    slab = box.reshape(box.shape[3], box.shape[4])
    return slab.T if TRANSPOSED else slab


@triton.jit
def gemm_batched(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    count, rows, cols = c.shape[2], tl.cdiv(c.shape[3], BM), tl.cdiv(c.shape[4], BN)
    tiles = rows * cols
    for index in tl.range(tl.program_id(0), count * tiles, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index % tiles, rows, cols, GROUP_M)
        matrix, top, left = index // tiles, row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(a.shape[4], BK)):
            a_slab = load_from_batch(a, matrix, top, step * BK, False)
            acc = tl.dot(a_slab, load_from_batch(b, matrix, step * BK, left, B_TRANSPOSED), acc)
        c.store([0, 0, matrix, top, left], acc.to(c.dtype).reshape(1, 1, 1, BM, BN))


def _arguments(plan: Plan) -> list[object]:
    return [replace(x, view="batch") for x in arguments(plan)]


KERNEL = triton_kernel(
    gemm_batched, needs.ONE_BATCH, choose_config, _arguments, schedules.persistent
)

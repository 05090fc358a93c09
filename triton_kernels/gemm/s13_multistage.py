"""Multistage cp.async pipeline.

Limit:  with two buffers, a load has one step's time to arrive, and global memory takes longer.
Idea:   `num_stages` has the compiler turn the loop's loads into cp.async copies to a ring of slots
        in shared memory, which run that many steps ahead. The source is the plain loop again.
Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_80 and later.
        Triton emits cp.async only where row lengths and strides are multiples of 16 elements.
"""

import triton
import triton.language as tl

from ..core.plan import Config, needs
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..include.tile_order import row_major_order
from ..runtime import gemm_stage
from .s03_shared_tiling import dot_tile


@triton.jit
def gemm_multistage(
    a: Matrix, b: Matrix, c: Matrix, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = row_major_order(tl.program_id(0), tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN))
    dot_tile(a, b, c, row, col, BM, BN, BK)


choose_config = best_fit(
    Config(bm=256, bn=128, bk=64, warps=8, stages=3, group_m=8),
    Config(bm=128, bn=128, bk=32, warps=4, stages=3, group_m=8),
)

matmul = gemm_stage(gemm_multistage, needs.in_any_layout(needs.CP_ASYNC), choose_config)

"""Tiles fitted to the waves.

Limit:  wave quantization. At 3072³, tiles of 256×128 make 2.2 waves on 132 SMs, and take as long as
        3. Stream-K fills the last wave, but pays for a fixup.
Idea:   the host tries each height, and takes the one whose waves end soonest. Triton's sizes are
        powers of two, which are too coarse to gain there, but fill the SMs at 512³. The choice is
        the whole change. It is `fit_to_waves`, in core/select/heuristics.py.
Inputs: as for the swapped kernel, whose loops these are.
"""

import triton
import triton.language as tl

from ..core.plan import needs, schedules
from ..core.select.heuristics import POWERS_OF_TWO, fit_to_waves
from ..include.matrix import Matrix
from ..runtime import gemm_stage
from .s16_tma_wgmma import arguments
from .s22_swapped_operands import TALLEST, swapped_tiles


@triton.jit
def gemm_fitted_tiles(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    swapped_tiles(a, b, c, BM, BN, BK, GROUP_M, A_TRANSPOSED, B_TRANSPOSED)


choose_config = fit_to_waves(TALLEST, POWERS_OF_TWO)

matmul = gemm_stage(
    gemm_fitted_tiles, needs.TMA_ANY_LAYOUT, choose_config, arguments, schedules.persistent
)

"""The stages behind the Triton `matmul`."""

from .common.dispatch import Dispatcher
from .gemm import s03_shared_tiling, s14_swizzled_order, s16_tma_wgmma, s18_persistent

DISPATCHER = Dispatcher(
    {
        "persistent": s18_persistent.matmul,
        "tma_wgmma": s16_tma_wgmma.matmul,
        "swizzled_order": s14_swizzled_order.matmul,
        "shared_tiling": s03_shared_tiling.matmul,
    }
)

matmul = DISPATCHER.matmul

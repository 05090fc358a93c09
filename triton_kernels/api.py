"""The stages behind the Triton `matmul`."""

from .common.dispatch import Dispatcher
from .gemm import (
    s05_register_tile_2d,
    s08_pipelined,
    s09_wmma,
    s14_swizzled_order,
    s16_tma_wgmma,
    s18_persistent,
)

DISPATCHER = Dispatcher(
    {
        "persistent": s18_persistent.matmul,
        "tma_wgmma": s16_tma_wgmma.matmul,
        "swizzled_order": s14_swizzled_order.matmul,
        "wmma": s09_wmma.matmul,
        "pipelined": s08_pipelined.matmul,
        "register_tile_2d": s05_register_tile_2d.matmul,
    }
)

matmul = DISPATCHER.matmul

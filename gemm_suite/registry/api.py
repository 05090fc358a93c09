"""The stages behind the CUDA `matmul`."""

from gemm_suite.triton_kernels.common.dispatch import Dispatcher

from .stages import STAGES

_FASTEST_FIRST = (
    "persistent",
    "warp_specialized",
    "swizzled_order",
    "double_buffered",
    "pipelined",
    "warp_tiled",
)

DISPATCHER = Dispatcher({name: STAGES[name].cuda for name in _FASTEST_FIRST})

matmul = DISPATCHER.matmul

"""The kernels behind the CUDA `matmul`, `linear` and `transpose`."""

from gemm_suite.cuda.gemm import CudaGemm
from gemm_suite.triton_kernels.common.api import Api
from gemm_suite.triton_kernels.common.config import Config, best_fit
from gemm_suite.triton_kernels.common.needs import FP32_CP_ASYNC, in_any_layout
from gemm_suite.triton_kernels.common.routes import SMALLEST_SPLIT_PRECISION, Route

from .stages import STAGES, TRANSPOSES

_TF32 = CudaGemm(
    in_any_layout(FP32_CP_ASYNC),
    best_fit(
        Config(bm=256, bn=128, bk=32, warps=8, stages=4, group_m=8),
        Config(bm=64, bn=64, bk=32, warps=2, stages=3, group_m=8),
    ),
    "tf32",
    folder=".",
)

_HALVES = ("fitted_tiles", "cluster_split_k", "split_k", "swizzled_order", "double_buffered")

_ROUTES = (
    *(Route(name, STAGES[name].cuda) for name in _HALVES),
    Route("split_precision", STAGES["split_precision"].cuda, ("split",), SMALLEST_SPLIT_PRECISION),
    Route("pipelined", STAGES["pipelined"].cuda.configured(partial_barriers=False)),
    Route("warp_tiled", STAGES["warp_tiled"].cuda),
    Route("tf32", _TF32, ("tf32",)),
)

API = Api(__name__, _ROUTES, TRANSPOSES["vectorized"].cuda)

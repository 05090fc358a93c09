"""The kernels behind the CUDA `matmul`, `linear` and `transpose`."""

from dataclasses import replace
from typing import Any

from gemm_suite.cuda import calls
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.plan import Config, Kernel, needs, schedules
from gemm_suite.triton_kernels.core.plan.needs import fusing, in_any_layout
from gemm_suite.triton_kernels.core.select import candidates
from gemm_suite.triton_kernels.core.select.heuristics import best_fit
from gemm_suite.triton_kernels.core.select.library import SMALLEST_SPLIT_PRECISION, Library, Route
from gemm_suite.triton_kernels.core.select.model import CostModel
from gemm_suite.triton_kernels.library.activations import ACTIVATIONS

from .stages import STAGES, TRANSPOSES


def _tiled(name: str, wanted: needs.Needs, large: Config, **smaller: Any) -> Kernel:
    return cuda_kernel(
        f"library/{name}", wanted, best_fit(large, replace(large, **smaller)), calls.matrices
    )


_HOPPER = fusing(in_any_layout(needs.TMA_LOADS))
_FP32 = in_any_layout(needs.FP32_CP_ASYNC)
_IEEE = (
    cuda_kernel(
        "library/fitted_tiles",
        _HOPPER,
        CostModel("cuda.fitted_tiles", candidates.fitted_tiles),
        calls.fitted_tiles,
        schedules.persistent,
    ),
    cuda_kernel(
        "library/cluster_split_k",
        _HOPPER,
        CostModel("cuda.cluster_split_k", candidates.cluster_split_k, splits_in_cluster=True),
        calls.cluster_split_k,
    ),
    cuda_kernel(
        "library/split_k",
        _HOPPER,
        CostModel("cuda.split_k", candidates.multicast_split_k),
        calls.split_k,
        schedules.split_k,
    ),
    _tiled(
        "swizzled_order",
        fusing(in_any_layout(needs.CP_ASYNC)),
        Config(256, 128, 64, warps=8, stages=3, group_m=8),
        bm=128,
        bk=32,
        warps=4,
    ),
    _tiled(
        "double_buffered",
        fusing(needs.TENSOR_CORES),
        Config(128, 256, 64, warps=8, stages=2),
        bm=64,
        bn=64,
        bk=32,
        warps=2,
    ),
    _tiled(
        "pipelined",
        fusing(_FP32),
        Config(128, 256, 16, warps=8, stages=3, hilbert=True),
        bm=64,
        bn=64,
    ),
    _tiled(
        "warp_tiled",
        fusing(needs.FP32),
        Config(128, 256, 32, warps=8, stages=2),
        bm=64,
        bn=64,
        bk=16,
        warps=4,
    ),
)
_TF32 = _tiled(
    "tf32",
    _FP32,
    Config(256, 128, 32, warps=8, stages=4, group_m=8),
    bm=64,
    bn=64,
    warps=2,
    stages=3,
)
_PAD = cuda_kernel(
    "library/pad",
    needs.DATA_MOVEMENT,
    best_fit(Config(1, 1, warps=8, dependent_launch=True)),
    calls.pad,
)
_ROUTES = (
    Route(STAGES["split_precision"].cuda, ("split",), SMALLEST_SPLIT_PRECISION),
    *map(Route, _IEEE),
    Route(_TF32, ("tf32",)),
)

API = Api(__name__, Library(_ROUTES, _PAD, TRANSPOSES["vectorized"].cuda), ACTIVATIONS)

"""The kernels behind the public functions of the CUDA back end."""

from typing import Any

from gemm_suite.cuda import calls
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.plan import Config, Kernel, needs, quantizing, schedules
from gemm_suite.triton_kernels.core.plan.needs import fusing, in_any_layout
from gemm_suite.triton_kernels.core.select import candidates, warp_tiles, waves
from gemm_suite.triton_kernels.core.select.heuristics import MULTIPLES_OF_16, best_fit
from gemm_suite.triton_kernels.core.select.library import (
    Library,
    Route,
    batch_route,
    fitted_route,
    gated_route,
    large_tile_route,
    split_k_route,
    split_precision_route,
    tf32_route,
)
from gemm_suite.triton_kernels.core.select.model import CostModel
from gemm_suite.triton_kernels.core.select.warp_cost import Loop
from gemm_suite.triton_kernels.core.select.warp_model import WarpModel
from gemm_suite.triton_kernels.library.activations import ACTIVATIONS

from .stages import STAGES, TRANSPOSES


def _modelled(name: str, configs: Any, launches: Any, schedule: Any) -> Kernel:
    model = CostModel(f"cuda.{name}", configs, splits_in_cluster=name == "cluster_split_k")
    hopper = fusing(needs.TMA_ANY_LAYOUT)
    return cuda_kernel(f"library/{name}", hopper, model, launches, schedule)


def _fitted(name: str, layouts: needs.Needs, configs: Any, loop: Loop) -> Route:
    model, schedule = WarpModel(f"cuda.{name}", configs, loop=loop), schedules.split_k_if_split
    return fitted_route(
        cuda_kernel(f"library/{name}", layouts, model, calls.fitted_warps, schedule)
    )


def _tiled(name: str, layouts: needs.Needs) -> Kernel:
    configs, layouts = best_fit(*_CONFIGS[name]), needs.batching(layouts)
    return cuda_kernel(f"library/{name}", layouts, configs, calls.batches_of_matrices)


_CONFIGS = {
    "swizzled_order": (Config(256, 128, 64, 8, 3, 8), Config(128, 128, 32, 4, 3, 8)),
    "double_buffered": (Config(128, 256, 64, 8, 2), Config(64, 64, 32, 2, 2)),
    "pipelined": (Config(128, 256, 16, 8, 3, hilbert=True), Config(64, 64, 16, 8, 3, hilbert=True)),
    "warp_tiled": (Config(128, 256, 32, 8, 2), Config(64, 64, 16, 4, 2)),
    "tf32": (Config(256, 128, 32, 8, 4, 8), Config(64, 64, 32, 2, 3, 8)),
    "fp8": (Config(128, 128, 128, 8, 3, 8), Config(64, 64, 128, 2, 3, 8)),
}
"""For large problems and for small ones: BM, BN, BK, warps, stages and GROUP_M."""
_FITTED_TILES = _modelled(
    "fitted_tiles", candidates.fitted_tiles, calls.fitted_tiles, schedules.in_strips
)
_CLUSTER_SPLIT_K = _modelled(
    "cluster_split_k", candidates.cluster_split_k, calls.cluster_split_k, schedules.data_parallel
)
_SPLIT_K = _modelled("split_k", candidates.split_k, calls.fitted_split_k, schedules.split_strips)
_HOPPER = Route(_FITTED_TILES), *map(split_k_route, (_CLUSTER_SPLIT_K, _SPLIT_K))
_BATCHED_TILES = cuda_kernel(
    "library/batched_tiles",
    needs.TMA_BATCHES,
    waves.batched_tiles(MULTIPLES_OF_16, multicasts=True),
    calls.batched_tiles,
    schedules.over_a_batch,
)
_SCALED_TILES = cuda_kernel(
    "library/scaled_tiles",
    needs.TMA_FP8,
    waves.scaled_tiles(multicasts=True),
    calls.scaled_tiles,
    schedules.persistent,
)
_SCALED_MMA = cuda_kernel(
    "library/scaled_mma", needs.FP8, best_fit(*_CONFIGS["fp8"]), calls.scaled_mma
)
_PIPELINED = _tiled("pipelined", fusing(in_any_layout(needs.FP32_CP_ASYNC)))
_ROUTES = (
    batch_route(_BATCHED_TILES),
    *_HOPPER,
    gated_route(_FITTED_TILES, candidates.gated_tiles),
    _fitted("fitted_mma", needs.FITTED_MMA, warp_tiles.mma_tiles, Loop(on_tensor_cores=True)),
    Route(_tiled("swizzled_order", fusing(in_any_layout(needs.CP_ASYNC)))),
    Route(_tiled("double_buffered", fusing(needs.TENSOR_CORES))),
    split_precision_route(STAGES["split_precision"].cuda),
    _fitted("fitted_fma", needs.FITTED_FMA, warp_tiles.fma_tiles, Loop(has_square_warps=False)),
    large_tile_route(_PIPELINED, "cuda", *warp_tiles.LARGE_FP32["cuda"]),
    Route(_PIPELINED),
    Route(_tiled("warp_tiled", fusing(needs.FP32))),
    *map(tf32_route, _HOPPER),
    Route(_tiled("tf32", fusing(in_any_layout(needs.FP32_CP_ASYNC))), ("tf32",)),
    *map(Route, (_SCALED_TILES, _SCALED_MMA)),
)
_PADDING = best_fit(Config(1, 1, warps=8, dependent_launch=True))
_PAD = cuda_kernel("library/pad", needs.DATA_MOVEMENT, _PADDING, calls.pad)
_EPILOGUE_GRADIENT = cuda_kernel(
    "library/epilogue_gradient",
    needs.EPILOGUE_GRADIENT,
    best_fit(Config(64, 64, warps=8, dependent_launch=True)),
    calls.epilogue_gradient,
    schedules.in_bands,
)
_TRANSPOSE = TRANSPOSES["vectorized"].cuda
_QUANTIZE = cuda_kernel(
    "library/quantize",
    needs.QUANTIZING,
    quantizing.choose_tile,
    calls.quantize,
    quantizing.in_regions,
)

API = Api(__name__, Library(_ROUTES, _PAD, _TRANSPOSE, _EPILOGUE_GRADIENT, _QUANTIZE, ACTIVATIONS))

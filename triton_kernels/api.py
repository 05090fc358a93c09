"""The kernels behind the public functions of the Triton back end."""

from .core.functions.api import Api
from .core.plan.needs import (
    FITTED_DOT,
    FP32,
    SPLIT_PRECISION,
    TMA_ANY_LAYOUT,
    TMA_BATCHES,
    TMA_FP8,
    batching,
    fusing,
    in_any_layout,
)
from .core.select.candidates import gluon_gated_tiles
from .core.select.library import (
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
from .core.select.warp_tiles import LARGE_FP32
from .library import fitted_dot, split_k, tiled
from .library.activations import ACTIVATIONS
from .library.epilogue_gradient import EPILOGUE_GRADIENT
from .library.pad import PAD
from .library.quantize import QUANTIZE
from .library.scaled_mma import SCALED_MMA
from .library.tf32 import TF32
from .releases import import_kernel, is_tested
from .transpose.t04_vectorized import transpose

# These are written in Gluon. For each, another route in plain Triton takes the same problems.
_FITTED_TILES = import_kernel(
    "library.fitted_calls", "FITTED_TILES", "fitted_tiles", fusing(TMA_ANY_LAYOUT)
)
_FITTED_SPLIT_K = import_kernel(
    "library.fitted_calls", "FITTED_SPLIT_K", "fitted_split_k", fusing(TMA_ANY_LAYOUT)
)
_WORKSPACE_SPLIT_K = import_kernel(
    "library.fitted_calls", "WORKSPACE_SPLIT_K", "workspace_split_k", fusing(TMA_ANY_LAYOUT)
)
_MULTISTAGE_MMA = import_kernel(
    "library.multistage_mma", "MULTISTAGE_MMA", "multistage_mma", FITTED_DOT
)
_SPLIT_PRECISION = import_kernel(
    "gemm.s27_split_precision", "matmul.kernel", "split_precision", SPLIT_PRECISION
)
_WARP_TILED = import_kernel(
    "library.warp_tiled", "WARP_TILED", "warp_tiled", batching(fusing(in_any_layout(FP32)))
)
_BATCHED_TILES = import_kernel(
    "library.batched_tiles", "BATCHED_TILES", "batched_tiles", TMA_BATCHES
)
_SCALED_TILES = import_kernel("library.scaled_tiles", "SCALED_TILES", "scaled_tiles", TMA_FP8)

_HOPPER = (
    Route(_FITTED_TILES),
    *map(split_k_route, (_FITTED_SPLIT_K, _WORKSPACE_SPLIT_K)),
    *(Route(x, is_fallback=True) for x in (split_k.CLUSTER_SPLIT_K, split_k.SPLIT_K)),
)

_ROUTES = (
    batch_route(_BATCHED_TILES),
    *_HOPPER,
    gated_route(_FITTED_TILES, lambda problem, gpu: gluon_gated_tiles(problem, gpu, is_tested())),
    split_precision_route(_SPLIT_PRECISION),
    *map(fitted_route, (fitted_dot.FITTED_MMA, _MULTISTAGE_MMA, fitted_dot.FITTED_FMA)),
    large_tile_route(_WARP_TILED, "triton", *LARGE_FP32["triton"]),
    *map(Route, (tiled.SWIZZLED_ORDER, tiled.WMMA)),
    *map(Route, (_WARP_TILED, tiled.PIPELINED, tiled.REGISTER_TILE_2D)),
    *map(tf32_route, _HOPPER),
    Route(TF32, ("tf32",)),
    *map(Route, (_SCALED_TILES, SCALED_MMA)),
)

API = Api(
    __name__, Library(_ROUTES, PAD, transpose.kernel, EPILOGUE_GRADIENT, QUANTIZE, ACTIVATIONS)
)

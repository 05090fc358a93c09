"""The kernels behind the Triton `matmul`, `linear` and `transpose`."""

from .core.functions.api import Api
from .core.plan.needs import FP32, SPLIT_PRECISION, TMA_ANY_LAYOUT, fusing, in_any_layout
from .core.select.library import SMALLEST_SPLIT_PRECISION, Library, Route
from .library import split_k, tiled
from .library.activations import ACTIVATIONS
from .library.pad import PAD
from .library.tf32 import TF32
from .releases import import_kernel
from .transpose.t04_vectorized import transpose

# These are written in Gluon. For each, a later route in plain Triton takes the same problems.
_FITTED_TILES = import_kernel(
    "library.fitted_tiles", "FITTED_TILES", "fitted_tiles", fusing(TMA_ANY_LAYOUT)
)
_SPLIT_PRECISION = import_kernel(
    "gemm.s27_split_precision", "matmul.kernel", "split_precision", SPLIT_PRECISION
)
_WARP_TILED = import_kernel(
    "library.warp_tiled", "WARP_TILED", "warp_tiled", fusing(in_any_layout(FP32))
)

_ROUTES = (
    Route(_FITTED_TILES),
    *map(Route, (split_k.CLUSTER_SPLIT_K, split_k.SPLIT_K, tiled.SWIZZLED_ORDER, tiled.WMMA)),
    Route(_SPLIT_PRECISION, ("split",), SMALLEST_SPLIT_PRECISION),
    *map(Route, (_WARP_TILED, tiled.PIPELINED, tiled.REGISTER_TILE_2D)),
    Route(TF32, ("tf32",)),
)

API = Api(__name__, Library(_ROUTES, PAD, transpose.kernel, ACTIVATIONS))

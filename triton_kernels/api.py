"""The kernels behind the Triton `matmul`, `linear` and `transpose`."""

from collections.abc import Iterator

from .compat import import_kernel
from .core.functions.api import Api
from .core.select.library import SMALLEST_SPLIT_PRECISION, Library, Route
from .library import split_k, tiled
from .library.activations import ACTIVATIONS
from .library.pad import PAD
from .library.tf32 import TF32
from .transpose.t04_vectorized import transpose


def _routes() -> Iterator[Route]:
    if fitted_tiles := import_kernel("library.fitted_tiles"):
        yield Route(fitted_tiles.FITTED_TILES)
    yield from map(
        Route, (split_k.CLUSTER_SPLIT_K, split_k.SPLIT_K, tiled.SWIZZLED_ORDER, tiled.WMMA)
    )
    if split_precision := import_kernel("gemm.s27_split_precision"):
        yield Route(split_precision.matmul.kernel, ("split",), SMALLEST_SPLIT_PRECISION)
    if warp_tiled := import_kernel("library.warp_tiled"):
        yield Route(warp_tiled.WARP_TILED)
    yield from map(Route, (tiled.PIPELINED, tiled.REGISTER_TILE_2D))
    yield Route(TF32, ("tf32",))


API = Api(__name__, Library(tuple(_routes()), PAD, transpose.kernel, ACTIVATIONS))

"""The kernels behind the Triton `matmul`, `linear` and `transpose`."""

from collections.abc import Iterator

from . import tf32
from .common.api import Api
from .common.routes import SMALLEST_SPLIT_PRECISION, Route
from .gemm import (
    s05_register_tile_2d,
    s08_pipelined,
    s09_wmma,
    s14_swizzled_order,
    s20_split_k,
    s23_cluster_split_k,
)
from .gluon_support import import_stage
from .transpose import t04_vectorized


def _routes() -> Iterator[Route]:
    if fitted_tiles := import_stage("gemm.s22_fitted_tiles"):
        yield Route("fitted_tiles", fitted_tiles.matmul)
    yield Route("cluster_split_k", s23_cluster_split_k.matmul)
    yield Route("split_k", s20_split_k.matmul)
    yield Route("swizzled_order", s14_swizzled_order.matmul)
    yield Route("wmma", s09_wmma.matmul)

    if split_precision := import_stage("gemm.s24_split_precision"):
        yield Route("split_precision", split_precision.matmul, ("split",), SMALLEST_SPLIT_PRECISION)
    # Only Gluon can turn a slab on its way to shared memory. The plain kernels get a copy.
    if warp_tiled := import_stage("gemm.s07_warp_tiled"):
        yield Route("warp_tiled", warp_tiled.matmul)
    yield Route("pipelined", s08_pipelined.matmul)
    yield Route("register_tile_2d", s05_register_tile_2d.matmul)
    yield Route("tf32", tf32.matmul, ("tf32",))


API = Api(__name__, tuple(_routes()), t04_vectorized.transpose)

"""The kernels behind the Triton `matmul`, `linear` and `transpose`."""

from collections.abc import Iterator

from . import tf32
from .common.api import Api
from .common.config import Config
from .common.device import Device
from .common.problem import Problem
from .common.routes import SMALL_TILES, Route, hopper_routes
from .gemm import (
    s05_register_tile_2d,
    s08_pipelined,
    s09_wmma,
    s14_swizzled_order,
    s16_tma_wgmma,
    s18_persistent,
    s20_split_k,
)
from .gluon_support import import_stage
from .transpose import t04_vectorized


def _needs_no_tma(problem: Problem, config: Config, device: Device) -> bool:
    return device.capability == 90 and problem.n % 16 == problem.k % 16 == 0


def _routes() -> Iterator[Route]:
    tma_wgmma, swizzled_order = s16_tma_wgmma.matmul, s14_swizzled_order.matmul
    yield from hopper_routes(s18_persistent.matmul, tma_wgmma, s20_split_k.matmul)
    # Small products are bound by the host, where descriptors cost more than the launch itself.
    yield Route("swizzled_order", swizzled_order.configured(**SMALL_TILES), _needs_no_tma)
    yield Route("tma_wgmma", tma_wgmma.configured(**SMALL_TILES))
    yield Route("swizzled_order", swizzled_order)
    yield Route("wmma", s09_wmma.matmul)

    # Only Gluon can turn a slab on its way to shared memory. The plain kernels get a copy.
    if warp_tiled := import_stage("gemm.s07_warp_tiled"):
        yield Route("warp_tiled", warp_tiled.matmul)
    yield Route("pipelined", s08_pipelined.matmul)
    yield Route("register_tile_2d", s05_register_tile_2d.matmul)
    yield Route("tf32", tf32.matmul, precision="tf32")


API = Api(__name__, tuple(_routes()), t04_vectorized.transpose)

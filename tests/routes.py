"""The kernels behind the public functions."""

import dataclasses

from gemm_suite.registry.api import API as CUDA
from gemm_suite.triton_kernels.api import API as TRITON
from gemm_suite.triton_kernels.common.device import describe_device
from gemm_suite.triton_kernels.common.dispatch import decide
from gemm_suite.triton_kernels.common.product import Product

APIS = {"cuda": CUDA, "triton": TRITON}
ROUTES = {
    f"{backend}-{place}-{route.stage}": route
    for backend, api in APIS.items()
    for place, route in enumerate(api.eager.routes)
}
FUSING = [name for name, route in ROUTES.items() if "ieee" in route.precisions]
"""Those that `linear` can pick."""


def forced(route, a, b, out, activation=None, config=None):
    """The product by this route, whatever the shape."""
    gemm = route.gemm.configured(**vars(config)) if config else route.gemm
    routes = [dataclasses.replace(route, gemm=gemm, precisions=("ieee",), smallest=(0, 0, 0))]
    device = describe_device(a.device)
    return Product(decide(routes, a, b, out, out.dtype, "ieee", device), activation)

"""The kernels behind the public functions."""

import dataclasses

from gemm_suite.registry.api import API as CUDA
from gemm_suite.triton_kernels.api import API as TRITON
from gemm_suite.triton_kernels.common.device import describe_device
from gemm_suite.triton_kernels.common.dispatch import decide
from gemm_suite.triton_kernels.common.product import Product
from gemm_suite.triton_kernels.common.routes import always

APIS = {"cuda": CUDA, "triton": TRITON}
ROUTES = {
    f"{backend}-{place}-{route.stage}": route
    for backend, api in APIS.items()
    for place, route in enumerate(api.eager.routes)
}


def forced(route, a, b, out, activation=None):
    """The product by this route, whatever the shape."""
    routes, device = [dataclasses.replace(route, suits=always)], describe_device(a.device)
    return Product(decide(routes, a, b, out, out.dtype, route.precision, device), activation)

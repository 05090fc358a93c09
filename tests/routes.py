"""The kernels behind the public functions."""

import dataclasses

from gemm_suite.registry.api import API as CUDA
from gemm_suite.triton_kernels.api import API as TRITON
from gemm_suite.triton_kernels.common.device import describe_device
from gemm_suite.triton_kernels.common.dispatch import Staging, decide
from gemm_suite.triton_kernels.common.layout import is_transposed
from gemm_suite.triton_kernels.common.product import Product

APIS = {"cuda": CUDA, "triton": TRITON}
ROUTES = {
    f"{backend}-{place}-{route.stage}": route
    for backend, api in APIS.items()
    for place, route in enumerate(api.eager.routes)
}
FUSING = [name for name, route in ROUTES.items() if "ieee" in route.precisions]
"""Those that `linear` can pick."""


def forced(route, a, b, out, activation=None, config=None, pads=(False, False)):
    """The product by this route, whatever the shape, with no padding that is not asked for."""
    gemm = route.gemm.configured(**(vars(config) if config else {}))
    routes = [dataclasses.replace(route, gemm=gemm, precisions=("ieee",), smallest=(0, 0, 0))]
    decision = decide(routes, a, b, out, out.dtype, "ieee", describe_device(a.device))
    copies = {
        name: Staging(is_transposed(x), padded=True, only_pads=True)
        for name, x, wanted in zip("ab", (a, b), pads, strict=True)
        if wanted
    }
    return Product(dataclasses.replace(decision, **copies), activation)

"""The kernels behind the public functions."""

from gemm_suite.registry.api import API as CUDA
from gemm_suite.triton_kernels.api import API as TRITON

APIS = {"cuda": CUDA, "triton": TRITON}
ROUTES = {
    f"{backend}-{place}-{route.stage}": route
    for backend, api in APIS.items()
    for place, route in enumerate(api.eager.routes)
}

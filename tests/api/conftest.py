from contextlib import contextmanager

import pytest
import torch

import gemm_suite
import gemm_suite.triton_kernels
from tests.api import stand_in
from tests.operands import integers

PACKAGES = {"cuda": gemm_suite, "triton": gemm_suite.triton_kernels}


class Backend:
    """The public functions, and operands on the device where they run."""

    def __init__(self, package, device):
        self.matmul, self.linear = package.matmul, package.linear
        self.transpose, self.explain = package.transpose, package.explain
        self.gated_linear, self.patch = package.gated_linear, package.patch
        self.grouped_matmul, self.quantize = package.grouped_matmul, package.quantize
        self.scaled_matmul = package.scaled_matmul
        self.internals, self.device = package.matmul.__self__.api, device

    def integers(self, *shape, dtype=torch.bfloat16):
        return integers(*shape, dtype=dtype, device=self.device)

    @contextmanager
    def autocast(self, dtype=torch.bfloat16):
        """The stand-in reads the GPU's switch, and torch's own layers beside it the CPU's."""
        with torch.autocast(self.device, dtype):
            before = torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")
            torch.set_autocast_enabled("cuda", True), torch.set_autocast_dtype("cuda", dtype)
            try:
                yield
            finally:
                torch.set_autocast_enabled("cuda", before[0])
                torch.set_autocast_dtype("cuda", before[1])

    def normal(self, *shape, dtype=torch.bfloat16, grad=False):
        return torch.randn(shape, dtype=dtype, device=self.device, requires_grad=grad)


def on_a_gpu(name):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("bf16 needs sm_80 or later")
    return Backend(PACKAGES[name], "cuda")


@pytest.fixture(params=PACKAGES)
def gpu_api(request):
    return on_a_gpu(request.param)


@pytest.fixture(params=[*PACKAGES, "stand_in"])
def api(request, monkeypatch):
    if request.param in PACKAGES:
        return on_a_gpu(request.param)
    stand_in.pretend_the_cpu_is_a_gpu(monkeypatch)
    return Backend(stand_in.API, "cpu")


@pytest.fixture
def fp8_api(api):
    if api.device == "cuda" and torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("FP8 needs sm_89 or later")
    return api

import pytest
import torch

import gemm_suite
import gemm_suite.triton_kernels


@pytest.fixture(autouse=True, scope="package")
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(params=[gemm_suite, gemm_suite.triton_kernels], ids=["cuda", "triton"])
def matmul(request):
    return request.param.matmul

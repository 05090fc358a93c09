"""`precision="split"`: fp32 products on the tensor cores."""

import math

import pytest
import torch

from gemm_suite.registry.contenders import CUBLAS
from tests.operands import assert_exact, framed_inputs

INPUTS = {
    "normal": lambda x: x,
    "positive": torch.abs,
    "wide range": lambda x: x * 10 ** torch.empty_like(x).uniform_(-8, 8),
}


@pytest.fixture
def split(gpu_api):
    def multiply(a, b):
        if gpu_api.explain(a, b, precision="split").stage != "split_precision":
            pytest.skip("needs a Hopper GPU")
        return gpu_api.matmul(a, b, precision="split")

    return multiply


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize(
    "shape", [(2048, 2048, 512), (2048, 2048, 4096), (256, 256, 65536)], ids=str
)
def test_errs_no_more_than_sgemm(split, shape, inputs):
    m, n, k = shape
    a, b = (INPUTS[inputs](torch.randn(sides, device="cuda")) for sides in ((m, k), (k, n)))
    exact = a.double() @ b.double()
    assert (split(a, b) - exact).norm() <= (CUBLAS(a, b) - exact).norm()


def test_keeps_all_24_bits_of_large_and_small_numbers(split):
    x = torch.rand(512, 512, device="cuda") + 1
    x *= 2.0 ** torch.randint_like(x, -100, 127)
    x[0, 0] = torch.finfo(torch.float32).max
    eye = torch.eye(512, device="cuda")
    assert torch.equal(split(x, eye), x)
    assert torch.equal(split(eye, x), x)


def test_rounds_tiny_inputs_to_multiples_of_the_smallest_bf16(split):
    x = torch.rand(512, 512, device="cuda") * 2.0**-124
    scaled = split(x, torch.eye(512, device="cuda") * 2.0**100).double()
    assert (scaled * 2.0**-100 - x).abs().max() <= 2.0**-134


def test_nan_and_infinity_spread_as_in_torch(split):
    a, b = framed_inputs(129, 257, 515, torch.float32, b_transposed=True)
    a[-1, -1], a[3, 0], b[-1, -1], b[5, 7] = math.inf, math.nan, -math.inf, math.nan
    assert_exact(split(a, b), a, b, equal_nan=True)


def test_small_products_take_the_cuda_cores(api):
    for m, n, k in [(64, 64, 511), (31, 64, 512), (64, 31, 512)]:
        a, b = api.integers(m, k, dtype=torch.float32), api.integers(k, n, dtype=torch.float32)
        assert api.explain(a, b, precision="split") == api.explain(a, b)

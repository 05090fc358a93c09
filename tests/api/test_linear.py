"""`linear` without gradients."""

import math

import pytest
import torch

from gemm_suite.triton_kernels.library import activations
from tests.operands import ACTIVATIONS, DTYPES, assert_rounded_once, exact_linear

every_activation = pytest.mark.parametrize("activation", [None, *activations.ACTIVATIONS])


@every_activation
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rounds_once_after_bias_and_activation(api, dtype, activation):
    x, weight = api.integers(3, 43, 72, dtype=dtype), api.integers(257, 72, dtype=dtype) / 16
    for bias in (api.normal(257, dtype=dtype), None):
        result = api.linear(x, weight, bias, activation=activation)
        assert_rounded_once(result, exact_linear(x, weight, bias, activation), dtype)


def test_takes_any_bias(api):
    x, weight, numbers = api.integers(64, 64), api.integers(128, 64), api.integers(300)
    for bias in (numbers[1:129], numbers[:256:2], numbers[:1], numbers[7], numbers[:128]):
        assert torch.equal(api.linear(x, weight, bias), exact_linear(x, weight, bias).to(x.dtype))


@pytest.mark.parametrize(("m", "n", "k"), [(0, 8, 8), (5, 0, 8), (5, 8, 0)])
def test_empty_operands(api, m, n, k):
    x, weight, bias = api.integers(m, k), api.integers(n, k), api.integers(n)
    result = api.linear(x, weight, bias, activation="relu")
    assert torch.equal(result, bias.relu().expand(m, n))


@every_activation
def test_activations_follow_torch_over_the_whole_range(api, activation):
    extremes = torch.tensor([math.nan, math.inf, -math.inf, 1e38, -1e38, 1e-30, 100, -100])
    values = torch.cat([extremes, torch.linspace(-20, 20, 4088)]).to(api.device)
    x, weight = values.new_zeros(1, 16), values.new_zeros(len(values), 16)
    result = api.linear(x, weight, values, activation=activation)[0]
    assert_rounded_once(result, ACTIVATIONS[activation](values.double()), torch.float32)


def test_is_one_launch(gpu_api):
    x, weight, bias = gpu_api.normal(2048, 256), gpu_api.normal(2048, 256), gpu_api.normal(2048)
    for trains in (False, True):
        gpu_api.linear(x, weight.requires_grad_(trains), bias, activation="gelu")
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            gpu_api.linear(x, weight, bias, activation="gelu")
            torch.cuda.synchronize()
        (kernel,) = (e.name for e in profile.events() if e.device_type.name == "CUDA")
        assert kernel.startswith("gemm_")

"""`linear` without gradients."""

import functools
import math

import pytest
import torch

from gemm_suite.triton_kernels.library import activations
from tests.operands import ACTIVATIONS, DTYPES, assert_rounded_once, exact_linear, kernels_in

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
    residual = gpu_api.normal(2048, 2048)
    for trains in (False, True):
        weight.requires_grad_(trains)
        for call in (
            lambda: gpu_api.linear(x, weight, bias, activation="gelu"),
            lambda: gpu_api.linear(x, weight, bias, residual=residual),
        ):
            (kernel,) = kernels_in(call)
            assert kernel.startswith("gemm_")


RESIDUALS = {
    "whole": lambda x: x(3, 43, 264),
    "a slice": lambda x: x(3, 43, 300)[..., 3:267],
    "permuted": lambda x: x(264, 43, 3).permute(2, 1, 0),
    "for each row of a batch": lambda x: x(43, 264),
    "a column": lambda x: x(3, 43, 1),
    "one number": lambda x: x(1)[0],
}


@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("layout", RESIDUALS)
def test_adds_any_residual_before_it_rounds(api, layout, dtype, activation):
    integers = functools.partial(api.integers, dtype=dtype)
    x, weight, bias = integers(3, 43, 72), integers(264, 72) * 8, integers(264)
    residual = RESIDUALS[layout](integers)
    result = api.linear(x, weight, bias, activation=activation, residual=residual)
    assert torch.equal(result, (exact_linear(x, weight, bias, activation) + residual).to(dtype))


@pytest.mark.parametrize("precision", ["tf32", "split"])
def test_takes_a_precision(gpu_api, precision):
    x, weight, residual = (gpu_api.normal(512, 512, dtype=torch.float32) for _ in range(3))
    result = gpu_api.linear(x, weight, x[0], residual=residual, precision=precision)
    exact = exact_linear(x, weight, x[0]) + residual
    error = (result - exact).norm() / exact.norm()
    assert 1e-4 < error < 4e-4 if precision == "tf32" else error < 1e-6


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        (lambda x: {"residual": x(8, 9)}, ValueError, r"residual must be \(8, 16\)"),
        (lambda x: {"residual": x(2, 8, 16)}, ValueError, "or broadcast to that"),
        (lambda x: {"residual": x(8, 16).float()}, ValueError, "residual must have one dtype"),
        (lambda x: {"residual": 1.0}, TypeError, "residual must be a torch.Tensor"),
        (lambda x: {"bias": x(16).float()}, ValueError, "bias must have one dtype"),
        (lambda x: {"precision": "TF32"}, ValueError, "precision must be"),
    ],
)
def test_a_bad_option_is_named(api, options, error, cause):
    with pytest.raises(error, match=cause):
        api.linear(api.normal(8, 32), api.normal(16, 32), **options(api.normal))

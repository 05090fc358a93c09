"""`gated_linear` without gradients."""

import pytest
import torch

from tests.operands import DTYPES, assert_near, assert_rounded_once, exact_gated, kernels_in


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_rounds_once(api, dtype, activation):
    x, gate, up = (api.integers(*s, dtype=dtype) for s in ((3, 43, 24), (257, 24), (257, 24)))
    result = api.gated_linear(x, gate / 16, up / 64, activation=activation)
    assert_rounded_once(result, exact_gated(x, gate / 16, up / 64, activation), dtype)


@pytest.mark.parametrize(
    "shape",
    [(1, 8, 8), (16, 14336, 256), (3000, 2056, 200), (2048, 1001, 77), (8, 64, 16384)],
    ids=str,
)
def test_shapes_that_take_each_way(api, shape):
    m, n, k = shape
    x, gate, up = api.normal(m, k), api.normal(n, k), api.normal(n, k)
    assert_near(api.gated_linear(x, gate, up), exact_gated(x, gate, up))


def test_weights_of_any_strides(api):
    x, both, turned = api.integers(130, 24), api.integers(256, 24), api.integers(24, 256).T
    halves = both[:128], both[128:], both[::2], turned[:128], turned[1:129]
    for gate, up in zip(halves, halves[1:] + halves[:1], strict=True):
        result = api.gated_linear(x, gate, up, activation="relu")
        assert torch.equal(result, exact_gated(x, gate, up, "relu").to(x.dtype))


@pytest.mark.parametrize(("m", "n", "k"), [(0, 8, 8), (5, 0, 8), (5, 8, 0)])
def test_empty_operands(api, m, n, k):
    x, weight = api.integers(m, k), api.integers(n, k)
    assert torch.equal(api.gated_linear(x, weight, weight), x.new_zeros(m, n))


def test_is_one_launch_on_hopper(gpu_api):
    x, gate, up = (gpu_api.normal(2048, 256) for _ in range(3))
    launches = 1 if torch.cuda.get_device_capability() == (9, 0) else 2
    assert len(kernels_in(lambda: gpu_api.gated_linear(x, gate, up))) == launches


def test_bad_arguments_are_named(api):
    x, weight = api.normal(8, 32), api.normal(16, 32)
    for arguments, options, cause in [
        ((x, weight, weight[:8]), {}, "must have one shape"),
        ((x, weight, weight.float()), {}, "must have one dtype"),
        ((x[:, :8], weight, weight), {}, "K differs"),
        ((x, weight, weight), {"activation": None}, "activation must be one of"),
    ]:
        with pytest.raises(ValueError, match=cause):
            api.gated_linear(*arguments, **options)
    with pytest.raises(TypeError, match="up_weight must be a torch"):
        api.gated_linear(x, weight, None)

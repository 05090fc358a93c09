"""`scaled_matmul`."""

import pytest
import torch

from gemm_suite.triton_kernels.core.problem.fp8 import BLOCKS
from tests.operands import DTYPES, exact_scaled, powers_of_two

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
every_scheme = pytest.mark.parametrize("scheme", BLOCKS)


def operands(api, m, n, k, dtypes=(E4M3, E4M3)):
    return api.integers(m, k, dtype=dtypes[0]), api.integers(n, k, dtype=dtypes[1]).T


def assert_exact(api, a, b, scales, scheme, **options):
    result = api.scaled_matmul(a, b, *scales, **options)
    assert result.dtype == options.get("out_dtype", torch.bfloat16)
    exact = exact_scaled(a, b, *scales, scheme, options.get("bias"))
    assert torch.equal(result, exact.to(result.dtype))


@every_scheme
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (129, 257, 65), (1088, 384, 192), (0, 8, 8), (8, 136, 0)], ids=str
)
def test_any_size_with_scales_in_either_layout(fp8_api, shape, scheme):
    a, b = operands(fp8_api, *shape)
    bias = fp8_api.integers(shape[1])
    for transposed in (False, True):
        scales = powers_of_two(a, b, scheme, transposed)
        assert_exact(fp8_api, a, b, scales, scheme, bias=bias, out_dtype=torch.float32)


@pytest.mark.parametrize(
    ("dtypes", "out_dtype"),
    list(zip([(E5M2, E4M3), (E4M3, E5M2), (E5M2,) * 2], DTYPES, strict=True)),
)
def test_any_types(fp8_api, dtypes, out_dtype):
    a, b = operands(fp8_api, 200, 264, 272, dtypes)
    options = {"bias": fp8_api.integers(264, dtype=out_dtype), "out_dtype": out_dtype}
    assert_exact(fp8_api, a, b, powers_of_two(a, b, "row"), "row", fast_accum=True, **options)


@every_scheme
def test_any_strides(fp8_api, scheme):
    x = fp8_api.integers(400, 400, dtype=E4M3)
    for a, b in ((x.T[:70], x[:, :140]), (x[:70, 1:200], x[:398:2, :280:2])):
        spread = [
            each.repeat_interleave(2, 0).repeat_interleave(3, 1)[::2, ::3]
            for each in powers_of_two(a, b, scheme)
        ]
        assert_exact(fp8_api, a, b, spread, scheme, bias=fp8_api.integers(280)[::2])


def test_one_number_has_any_shape(fp8_api):
    a, b = operands(fp8_api, 8, 8, 16)
    two = torch.tensor(2.0, device=fp8_api.device)
    assert torch.equal(fp8_api.scaled_matmul(a, b, two, two[None]), 4 * (a.float() @ b.float()))


@every_scheme
def test_nan_reaches_only_its_row(fp8_api, scheme):
    a, b = operands(fp8_api, 40, 72, 144)
    a.view(torch.uint8)[7, 130] = 0x7F
    result = fp8_api.scaled_matmul(a, b, *powers_of_two(a, b, scheme))
    assert result[7].isnan().all()
    assert result.isnan().sum() == 72


@every_scheme
@pytest.mark.parametrize("k", [2048, 14336])
def test_it_errs_no_more_than_torch(gpu_api, scheme, k):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("torch has every scheme only on Hopper")
    x, weight = gpu_api.normal(512, k), gpu_api.normal(1024, k)
    (a, scale_a), (b, scale_b) = map(gpu_api.quantize, (x, weight.T), BLOCKS[scheme])
    exact = exact_scaled(a, b, scale_a, scale_b, scheme)
    if scheme == "block":
        scale_a = scale_a.T.contiguous().T
    ours, fast, theirs = (
        (function(a, b, scale_a, scale_b, out_dtype=torch.float32, **options) - exact).norm()
        for function, options in (
            (gpu_api.scaled_matmul, {}),
            (gpu_api.scaled_matmul, {"fast_accum": True}),
            (torch._scaled_mm, {}),
        )
    )
    assert ours <= 1.001 * theirs  # the scales are applied in another order
    assert (fast > 2 * ours) == (scheme != "block")
    assert (exact - x.double() @ weight.double().T).norm() < 0.05 * exact.norm()


def test_a_gradient_is_refused_by_name(fp8_api):
    (a, b), bias = operands(fp8_api, 8, 8, 16), fp8_api.normal(8, grad=True)
    result = fp8_api.scaled_matmul(a, b, *powers_of_two(a, b, "row"), bias=bias)
    with pytest.raises(NotImplementedError, match="scaled_matmul has no autograd"):
        result.sum().backward()
    _, scale = fp8_api.quantize(fp8_api.normal(8, 8, grad=True), (1, -1))
    with pytest.raises(NotImplementedError, match="quantize has no autograd"):
        scale.sum().backward()


def layer_of(api, scheme):
    def layer(x, weight):
        of_x, of_weight = BLOCKS[scheme]
        (a, scale_a), (b, scale_b) = api.quantize(x, of_x), api.quantize(weight.T, of_weight)
        return api.scaled_matmul(a, b, scale_a, scale_b)

    return layer


@every_scheme
def test_a_layer_compiles_with_dynamic_shapes(fp8_api, scheme):
    torch.compiler.reset()
    layer, weight = layer_of(fp8_api, scheme), fp8_api.normal(136, 272)
    backend = "inductor" if fp8_api.device == "cuda" else "aot_eager"
    compiled = torch.compile(layer, backend=backend, fullgraph=True, dynamic=True)
    for x in (fp8_api.normal(64, 272), fp8_api.normal(65, 272)):
        assert torch.equal(compiled(x, weight), layer(x, weight))


@every_scheme
def test_a_layer_is_captured_and_repeats_bit_for_bit(gpu_api, scheme):
    if torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("FP8 needs sm_89 or later")
    layer, x, weight = layer_of(gpu_api, scheme), *gpu_api.normal(2, 2100, 1040)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = layer(x, weight)
    x.normal_()
    graph.replay()
    assert all(torch.equal(result, layer(x, weight)) for _ in range(50))

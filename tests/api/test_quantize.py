"""`quantize`, bit for bit against the same arithmetic in torch."""

import pytest
import torch

from gemm_suite.references.fp8 import dequantized, quantized
from tests.operands import DTYPES, kernels_in

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
SCHEMES = [(-1, -1), (1, -1), (-1, 1), (1, 128), (128, 128)]
every_scheme = pytest.mark.parametrize("block", SCHEMES, ids=str)


def assert_as_in_torch(api, x, block, dtype=E4M3):
    q, scale = api.quantize(x, block, dtype=dtype)
    expected_q, expected_scale = quantized(x, block, dtype)
    assert q.dtype == dtype
    assert torch.equal(scale, expected_scale)
    torch.testing.assert_close(q.float(), expected_q.float(), rtol=0, atol=0, equal_nan=True)
    return q, scale


def uneven(api, rows, cols, dtype=torch.bfloat16):
    """So that a scale from the wrong block shows."""
    sizes = api.normal(rows, 1, dtype=dtype).exp() * api.normal(1, cols, dtype=dtype).exp()
    return api.normal(rows, cols, dtype=dtype) * sizes


@pytest.mark.parametrize("block", [*SCHEMES, (128, 1), (1, 32), (3, 5), (1, 1)], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (301, 333), (600, 1040), (3, 40000)], ids=str)
def test_any_block_of_any_matrix(fp8_api, shape, block):
    assert_as_in_torch(fp8_api, uneven(fp8_api, *shape), block)


@every_scheme
def test_a_transposed_view_gives_transposed_results_and_others_are_copied(fp8_api, block):
    x = uneven(fp8_api, 272, 400)
    q, _ = assert_as_in_torch(fp8_api, x.T, block)
    assert q.T.is_contiguous()
    assert_as_in_torch(fp8_api, x[1:, 1::2], block)


@pytest.mark.parametrize("fp8", [E4M3, E5M2], ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_finite_values_stay_finite_and_others_become_nan(fp8_api, dtype, fp8):
    x, limits = fp8_api.normal(6, 256, dtype=dtype), torch.finfo(dtype)
    x[0], x[1] = 0, x[1].sign() * limits.smallest_normal / 4
    x[2, 0], x[2, 1], x[3, 5], x[4, 9], x[5] = (
        limits.max,
        limits.min,
        torch.nan,
        torch.inf,
        torch.nan,
    )
    q, scale = assert_as_in_torch(fp8_api, x, (1, 128), fp8)
    restored = dequantized(q, scale, (1, 128)).float()
    assert torch.equal(restored.isfinite(), x.isfinite())
    assert torch.equal(restored.isnan(), ~x.isfinite())
    assert not restored[0].any()
    assert (scale > 0).all()
    torch.testing.assert_close(restored[2, :2], x[2, :2].float())
    torch.testing.assert_close(restored[3, 6:], x[3, 6:].float(), rtol=0.13, atol=1e-4)


def test_an_empty_matrix(fp8_api):
    q, scale = fp8_api.quantize(fp8_api.normal(0, 200), (1, 128))
    assert (q.shape, scale.shape) == ((0, 200), (0, 2))


@every_scheme
def test_it_is_one_kernel_unless_there_is_one_scale(gpu_api, block):
    if torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("FP8 needs sm_89 or later")
    x = uneven(gpu_api, 5000, 4096)
    assert len(kernels_in(lambda: gpu_api.quantize(x, block))) == 1 + (block == (-1, -1))
    assert_as_in_torch(gpu_api, x, block)

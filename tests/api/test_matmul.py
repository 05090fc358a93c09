"""`matmul`, `transpose` and `explain` on every kind of view."""

import math

import pytest
import torch

from tests.gpu.requirements import require_memory
from tests.operands import DTYPES, SENTINEL, assert_exact, framed_inputs

VIEWS = {
    "odd K": lambda x: (x(64, 511), x(511, 64)),
    "odd everything": lambda x: (x(129, 65), x(257, 65).T),
    "odd pitch": lambda x: (x(64, 65)[:, :64], x(64, 65)[:, :64]),
    "storage offset": lambda x: (x(4097)[1:].view(64, 64), x(4097)[1:].view(64, 64).T),
    "transposed a": lambda x: (x(64, 63).T, x(64, 64)),
    "stepped": lambda x: (x(128, 128)[::2, ::2], x(128, 128)[::2, ::2]),
    "broadcast": lambda x: (x(1, 64).expand(64, 64), x(64, 1).expand(64, 64)),
    "negated": lambda x: (x(64, 64)._neg_view(), x(64, 64)),
    "one column": lambda x: (x(64, 64), x(64, 1)),
    "outer product": lambda x: (x(64, 1), x(1, 64)),
    "short rows": lambda x: (x(3, 50, 3).transpose(0, 1), x(3, 2)),
    "one element": lambda x: (x(1, 1), x(1, 1)),
    "vector": lambda x: (x(64), x(64, 64)),
    "batch": lambda x: (x(3, 2, 5, 64).transpose(0, 1), x(64, 64)),
    "no rows": lambda x: (x(0, 64), x(64, 64)),
    "no columns": lambda x: (x(64, 64), x(64, 0)),
    "no K": lambda x: (x(3, 5, 0), x(0, 64)),
}
OUTS = {
    "column-major": lambda x: x(48, 4, 16).permute(1, 2, 0),
    "not a matrix": lambda x: x(16, 4, 48).transpose(0, 1),
    "misaligned": lambda x: x(4 * 16 * 48 + 1)[1:].view(4, 16, 48),
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_takes_any_view(api, view, dtype):
    # The second pair meets the plan that the first left behind.
    for a, b in [VIEWS[view](lambda *shape: api.integers(*shape, dtype=dtype)) for _ in range(2)]:
        result = api.matmul(a, b)
        assert result.dtype == dtype
        assert result.is_contiguous()
        assert_exact(result, a, b)


@pytest.mark.parametrize("view", OUTS)
def test_writes_into_any_view(api, view):
    a, b, out = api.integers(4, 16, 64), api.integers(64, 48), OUTS[view](api.integers)
    assert api.matmul(a, b, out=out) is out
    assert_exact(out, a, b)


def test_a_tensor_passed_twice_is_not_confused_with_two(api):
    x, y = api.integers(80, 80), api.integers(80, 80)
    for a, b in [(x, x), (x, y), (y, x)]:
        assert_exact(api.matmul(a, b), a, b)


def test_out_dtype_keeps_the_fp32_sum(api):
    a = torch.ones(64, 2049, dtype=torch.float16, device=api.device)
    result = api.matmul(a, a.T, out_dtype=torch.float32)
    assert result.dtype == torch.float32
    assert (result == 2049).all()


def test_fp32_is_rounded_to_tf32_only_on_request(gpu_api, user_allows_tf32):
    eye, b = torch.eye(64, device="cuda"), torch.full((64, 64), 2049.5, device="cuda")
    assert torch.equal(gpu_api.matmul(eye, b), b)
    assert torch.equal(gpu_api.linear(eye, b), b)
    assert (gpu_api.matmul(eye, b, precision="tf32") == 2050).all()  # truncated, it would be 2048
    assert (gpu_api.matmul(b, eye, precision="tf32") == 2050).all()


def test_precision_applies_to_fp32_alone(api):
    a = api.integers(64, 64)
    assert_exact(api.matmul(a, a, precision="split"), a, a)
    assert api.explain(a, a, precision="split") == api.explain(a, a, precision="tf32")


def test_columns_beside_out_are_untouched(api):
    a, b = api.integers(1024, 64), api.integers(64, 470)
    buffer = a.new_full((1024, 512), SENTINEL)
    assert_exact(api.matmul(a, b, out=buffer[:, :470]), a, b)
    assert (buffer[:, 470:] == SENTINEL).all()


def test_out_may_share_a_buffer_with_an_input_but_no_element(api):
    buffer, b = api.integers(64, 192), api.integers(64, 64)
    a = buffer[:, :64]
    assert_exact(api.matmul(a, b, out=buffer[:, 64:128]), a, b)
    with pytest.raises(ValueError, match="out overlaps an input"):
        api.matmul(a, b, out=buffer[:, 56:120])  # the same form, so its plan exists
    assert_exact(api.matmul(a, b), a, b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(129, 257, 65), (72, 40, 2100), (1300, 2056, 72)], ids=str)
def test_nan_and_infinity_spread_as_in_torch(api, shape, dtype):
    a, b = framed_inputs(*shape, dtype, b_transposed=True, device=api.device)
    a[-1, -1], a[3, 0], b[-1, -1], b[5, 7] = math.inf, math.nan, -math.inf, math.nan
    for precision in ("ieee", "tf32"):
        assert_exact(api.matmul(a, b, precision=precision), a, b, equal_nan=True)


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize(
    ("dtype", "precision"),
    [(torch.bfloat16, "ieee"), (torch.float32, "ieee"), (torch.float32, "tf32")],
)
def test_no_layout_is_copied_but_a_transposed_a_in_tf32(gpu_api, dtype, precision, layout):
    a, b = gpu_api.integers(2048, 256, dtype=dtype), gpu_api.integers(256, 2048, dtype=dtype)
    a, b = (x.T.contiguous().T if way == "t" else x for x, way in zip((a, b), layout, strict=True))
    out = a.new_empty(2048, 2048)
    allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
    gpu_api.matmul(a, b, out=out, precision=precision)
    for_wgmma = precision == "tf32" and torch.cuda.get_device_capability() == (9, 0)
    copies = layout[0] == "t" and for_wgmma
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations + copies
    assert_exact(out, a, b)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_offsets_past_32_bits(gpu_api, dtype):
    require_memory(12)
    far = torch.empty_strided((3, 64), (2**30, 1), dtype=dtype, device="cuda")
    far.copy_(gpu_api.integers(3, 64))
    assert_exact(gpu_api.matmul(far, far.T), far, far.T)
    assert_exact(gpu_api.matmul(far.T, far, precision="tf32"), far.T, far)
    del far
    a, b = gpu_api.integers(32769, 16, dtype=dtype), gpu_api.integers(16, 65536, dtype=dtype)
    last_rows = gpu_api.matmul(a, b)[-130:].clone()
    torch.cuda.empty_cache()
    assert_exact(last_rows, a[-130:], b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_transposes_any_view(api, dtype):
    shapes = [(16, 48), (48, 16), (33, 65), (1, 4097), (0, 5), (16, 48)]
    x = api.normal(66, 130, dtype=dtype)
    views = [x.T, x[::2, ::2], x[1:, 1:], x[:1].expand(7, 130), x._neg_view()]
    for view in [*(api.normal(*shape, dtype=dtype) for shape in shapes), *views]:
        result = api.transpose(view)
        assert result.is_contiguous()
        assert torch.equal(result, view.T)
    for out in (x.new_empty(130, 66), x.new_empty(66, 130).T):
        assert api.transpose(x, out=out) is out
        assert torch.equal(out, x.T)


def test_explain_names_the_stage_and_the_copies(api):
    x = api.integers(64, 64)
    assert api.explain(x.T, x).copies == ()
    assert api.explain(x[:, ::2], x[:32], out=torch.empty_like(x).T).copies == ("a", "out")
    assert api.explain(x.float(), x.float(), precision="tf32").stage == "tf32"
    assert "bm=" in api.explain(x, x).config
    assert api.explain(x[:0], x).stage == ""


def test_mixed_devices_are_refused_and_the_next_call_works(gpu_api):
    a = gpu_api.integers(64, 64)
    with pytest.raises(ValueError, match=r"one CUDA device, got cuda:\d, cpu"):
        gpu_api.matmul(a, a.cpu())
    with pytest.raises(ValueError, match="one CUDA device"):
        gpu_api.linear(a, a, a[0].cpu())
    assert_exact(gpu_api.matmul(a, a), a, a)


def test_on_a_gpu_that_is_not_current(gpu_api):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    current = torch.cuda.current_device()
    a = gpu_api.integers(64, 64).to(f"cuda:{(current + 1) % torch.cuda.device_count()}")
    for _ in range(2):
        assert_exact(gpu_api.matmul(a, a), a, a)
    assert torch.cuda.current_device() == current

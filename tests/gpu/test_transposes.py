"""Every transpose in `kernels()`, references included."""

import math

import pytest
import torch

import gemm_suite
from tests.gpu.requirements import require_memory
from tests.operands import SENTINEL, framed

TRANSPOSES = [kernel for kernel in gemm_suite.kernels() if kernel.op == "transpose"]
SHAPES = [(16, 48), (48, 16), (33, 65), (1, 4097), (4097, 1), (528, 272), (515, 777), (0, 8)]

every_transpose = pytest.mark.parametrize(
    "kernel", TRANSPOSES, ids=lambda k: f"{k.stage}-{k.backend}"
)


def bits(x):
    return x.view(torch.int16 if x.itemsize == 2 else torch.int32)


def require(kernel, dtype):
    if reason := kernel.why_not(torch.empty(8, 8, dtype=dtype, device="cuda")):
        pytest.skip(reason)


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        pytest.param(kernel, dtype, id=f"{kernel.stage}-{kernel.backend}-{dtype}")
        for kernel in TRANSPOSES
        for dtype in kernel.candidates[0].kernel.dtypes
    ],
)
def test_is_exact_and_stays_inside_its_views(kernel, dtype):
    require(kernel, dtype)
    for rows, cols in SHAPES:
        x = framed(rows, cols, dtype, math.nan, "cuda")[1].normal_()
        frame, out = framed(cols, rows, dtype, SENTINEL, "cuda")
        assert kernel(x, out=out) is out
        assert torch.equal(bits(out), bits(x.T))
        out.fill_(SENTINEL)
        assert (frame == SENTINEL).all(), "wrote outside the view"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "kernel",
    [kernel for kernel in TRANSPOSES if kernel.backend in ("cuda", "triton")],
    ids=lambda k: f"{k.stage}-{k.backend}",
)
def test_keeps_every_bit_pattern_of_a_misaligned_matrix(kernel, dtype):
    noise = torch.randint(
        256, ((515 * 777 + 1) * dtype.itemsize,), dtype=torch.uint8, device="cuda"
    )
    x = noise.view(dtype)[1:].view(515, 777)
    result = kernel(x)
    assert result.is_contiguous()
    assert torch.equal(bits(result), bits(x.T))


@every_transpose
def test_moves_rows_past_32_bit_offsets(kernel):
    dtype = kernel.candidates[0].kernel.dtypes[0]
    require(kernel, dtype)
    require_memory(10)
    far = torch.empty_strided((3, 64), (2**30, 1), dtype=dtype, device="cuda")
    near = torch.randn(64, 3, dtype=dtype, device="cuda")
    assert torch.equal(kernel(near, out=far), near.T)
    assert torch.equal(kernel(far), near)


@every_transpose
def test_refuses_with_the_reason_that_why_not_gives(kernel):
    x = torch.zeros(8, 8, device="cuda")
    for rule, bad in {"row-major": x.T, "a matrix": x[0], "dtype": x.double()}.items():
        with pytest.raises(ValueError, match=rule) as error:
            kernel(bad)
        assert kernel.why_not(bad) == str(error.value)
    with pytest.raises(ValueError, match="overlaps"):
        kernel(x, out=x)

"""Operands for exact tests: small integers, so that every fp32 partial sum is exact."""

import functools
import math

import torch
from torch.nn import functional

SENTINEL = -7.0
DTYPES = [torch.bfloat16, torch.float16, torch.float32]
ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": lambda x: x * torch.special.ndtr(x),
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


def integers(*shape, dtype=torch.bfloat16, device="cuda"):
    return torch.randint(-3, 4, shape, device=device).to(dtype)


def framed(rows, cols, dtype, fill, device):
    """A buffer full of `fill`, and a view of its middle whose rows are aligned."""
    frame = torch.full((rows + 2, cols + -cols % 16 + 32), fill, dtype=dtype, device=device)
    return frame, frame[1:-1, 16 : 16 + cols]


def framed_inputs(m, n, k, dtype, b_transposed, device="cuda", a_transposed=False):
    """Surrounded by NaN, which spoils the result if a kernel reads outside the views."""

    def make(rows, cols):
        _, view = framed(rows, cols, dtype, math.nan, device)
        return view.copy_(integers(rows, cols, dtype=dtype, device=device))

    return make(k, m).T if a_transposed else make(m, k), make(n, k).T if b_transposed else make(
        k, n
    )


def assert_exact(result, a, b, equal_nan=False):
    expected = (a.double() @ b.double()).to(result.dtype)
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=equal_nan)


def assert_exact_and_contained(compute_into, a, b, out_dtype):
    frame, out = framed(a.shape[0], b.shape[1], out_dtype, SENTINEL, a.device)
    compute_into(out.fill_(math.nan))
    assert_exact(out, a, b)
    out.fill_(SENTINEL)
    assert (frame == SENTINEL).all(), "wrote outside the view"


def exact_linear(x, weight, bias, activation=None):
    sums = x.double() @ weight.double().T
    return ACTIVATIONS[activation](sums if bias is None else sums + bias.double())


def exact_gated(x, gate_weight, up_weight, activation="silu"):
    return exact_linear(x, gate_weight, None, activation) * exact_linear(x, up_weight, None)


def kernels_in(function):
    """The names of those that it launches, once it has been called before."""
    function()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        function()
        torch.cuda.synchronize()
    return [event.name for event in profile.events() if event.device_type.name == "CUDA"]


def assert_rounded_once(result, exact, dtype):
    """Half an ulp of `dtype`, on top of a few of fp32."""
    assert result.dtype == dtype
    rtol = torch.finfo(dtype).eps / 2 + 1e-6
    torch.testing.assert_close(result.double(), exact, rtol=rtol, atol=1e-6, equal_nan=True)


def assert_near(result, expected):
    """In norm, for results that were rounded along the way."""
    assert result.shape == expected.shape
    error = (result.double() - expected.double()).norm()
    assert error <= max(1.5 * torch.finfo(result.dtype).eps, 1e-5) * expected.double().norm()

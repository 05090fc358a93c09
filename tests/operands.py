"""Operands for exact tests: small integers, so that every fp32 partial sum is exact."""

import functools
import math

import torch
from torch.nn import functional

from gemm_suite.references.fp8 import dequantized
from gemm_suite.triton_kernels.core.problem.fp8 import BLOCKS, shape_of_scales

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


def offsets_of(sizes, device="cuda"):
    return torch.tensor(sizes, device=device).cumsum(0, dtype=torch.int32)


def groups_of(offsets, rows):
    ends = offsets.clamp(0, rows).cummax(0).values.tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def exact_grouped(a, b, offsets):
    groups = groups_of(offsets, len(a))
    parts = [a[rows].double() @ own.double() for rows, own in zip(groups, b, strict=True)]
    return functional.pad(torch.cat(parts), (0, 0, 0, len(a) - groups[-1].stop))


def exact_over_groups(a, b, offsets):
    return torch.stack([a[x].double().T @ b[x].double() for x in groups_of(offsets, len(a))])


def powers_of_two(a, b, scheme, transposed=False):
    """Scales under which sums of small integers stay exact."""

    def scales(x, block):
        shape = shape_of_scales(x.shape, block)
        values = 2.0 ** torch.randint(-2, 3, shape, device=x.device)
        return values.T.contiguous().T if transposed else values

    return tuple(map(scales, (a, b), BLOCKS[scheme]))


def exact_scaled(a, b, scale_a, scale_b, scheme, bias=None):
    x, y = map(dequantized, (a, b), (scale_a, scale_b), BLOCKS[scheme])
    return x @ y + (0 if bias is None else bias.double())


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

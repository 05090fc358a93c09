"""Operands for exact tests: small integers, so that every fp32 partial sum is exact."""

import math

import torch

SENTINEL = -7.0


def integers(*shape, dtype=torch.bfloat16, device="cuda"):
    return torch.randint(-3, 4, shape, device=device).to(dtype)


def framed(rows, cols, dtype, fill, device):
    """A buffer full of `fill`, and a view of its middle whose rows are aligned."""
    frame = torch.full((rows + 2, cols + -cols % 16 + 32), fill, dtype=dtype, device=device)
    return frame, frame[1:-1, 16 : 16 + cols]


def framed_inputs(m, n, k, dtype, b_transposed, device="cuda"):
    """Surrounded by NaN, which spoils the result if a kernel reads outside the views."""

    def make(rows, cols):
        _, view = framed(rows, cols, dtype, math.nan, device)
        return view.copy_(integers(rows, cols, dtype=dtype, device=device))

    return make(m, k), make(n, k).T if b_transposed else make(k, n)


def assert_exact(result, a, b):
    expected = (a.double() @ b.double()).to(result.dtype)
    torch.testing.assert_close(result, expected, rtol=0, atol=0)


def assert_exact_and_contained(compute_into, a, b, out_dtype):
    frame, out = framed(a.shape[0], b.shape[1], out_dtype, SENTINEL, a.device)
    compute_into(out.fill_(math.nan))
    assert_exact(out, a, b)
    out.fill_(SENTINEL)
    assert (frame == SENTINEL).all(), "wrote outside the view"

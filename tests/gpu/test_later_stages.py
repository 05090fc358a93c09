"""The stages and references for FP8, batches and groups, through `kernels()`."""

import math

import pytest
import torch

import gemm_suite
from tests.operands import (
    SENTINEL,
    assert_exact,
    exact_grouped,
    exact_scaled,
    framed,
    framed_inputs,
    integers,
    offsets_of,
    powers_of_two,
)


def rows_of(*operations):
    rows = [k for k in gemm_suite.kernels() if k.op in operations]
    return pytest.mark.parametrize("kernel", rows, ids=lambda k: f"{k.op}-{k.stage}-{k.backend}")


@rows_of("fp8", "fp8_fast")
def test_fp8_is_exact_and_stays_inside_its_views(kernel):
    refusals = []
    for scheme in ("tensor", "row", "block"):
        for m, n, k in ((1088, 2320, 448), (4, 16, 16)):
            a, b = framed_inputs(m, n, k, torch.float8_e4m3fn, b_transposed=True)
            scales = powers_of_two(a, b, scheme, transposed=scheme == "block")
            frame, out = framed(m, n, torch.bfloat16, SENTINEL, "cuda")
            if kernel.backend == "torch":
                a, b, out = a.contiguous(), b.T.contiguous().T, out.contiguous()
            refusals.append(kernel.why_not(a, b, *scales, out=out))
            if not refusals[-1]:
                kernel(a, b, *scales, out=out.fill_(math.nan))
                assert torch.equal(out, exact_scaled(a, b, *scales, scheme).bfloat16())
                out.fill_(SENTINEL)
                assert (frame == SENTINEL).all()
    if all(refusals):
        pytest.skip(refusals[0])


@rows_of("batched")
@pytest.mark.parametrize("b_transposed", [False, True])
def test_a_batch_is_exact(kernel, b_transposed):
    for count, m, n, k in ((37, 300, 264, 200), (1, 1, 8, 8)):
        a, b = integers(count, m, k), integers(count, n, k).mT
        b = b if b_transposed else b.contiguous()
        if reason := kernel.why_not(a, b):
            pytest.skip(reason)
        assert_exact(kernel(a, b, out=a.new_full((count, m, n), math.nan)), a, b)


@rows_of("grouped")
@pytest.mark.parametrize("b_transposed", [False, True])
def test_groups_are_exact(kernel, b_transposed):
    sizes = [5, 0, 130, 0, 3000, 1, 256]
    rows = sum(sizes) + 70 * (kernel.backend != "torch")  # torch leaves the last rows unwritten
    a, b, offsets = integers(rows, 200), integers(len(sizes), 2056, 200).mT, offsets_of(sizes)
    b = b if b_transposed else b.contiguous()
    if reason := kernel.why_not(a, b, offsets):
        pytest.skip(reason)
    out = a.new_full((rows, 2056), math.nan)
    assert kernel(a, b, offsets, out=out) is out
    assert torch.equal(out, exact_grouped(a, b, offsets).bfloat16())

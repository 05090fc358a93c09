"""The checker accepts honest rounding and rejects each way of being wrong."""

import contextlib
import math

import pytest
import torch

from gemm_suite.measuring import check
from gemm_suite.measuring.check import ExactChecker, ProductChecker, WrongResult

pytestmark = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])


def operands(dtype, k):
    return torch.randn(48, k).to(dtype), torch.randn(k, 40).to(dtype)


def product(a, b):
    return a.float() @ b.float()


def beside(out, offset):
    return out.as_strided((1,), (1,), out.storage_offset() + offset)


FAULTS = {
    "writes NaN": (lambda a, b, out: out.copy_(product(a, b))[7, 9].fill_(math.nan), r"\(7, 9\)"),
    "writes infinity": (lambda a, b, out: out.fill_(math.inf), "is inf"),
    "writes nothing": (lambda a, b, out: None, "never written"),
    "misses a row": (lambda a, b, out: out[:-1].copy_(product(a[:-1], b)), r"\(47, 0\)"),
    "skips a K tile": (lambda a, b, out: out.copy_(product(a[:, :-16], b[:-16])), "should be"),
    "adds to the output": (lambda a, b, out: out.add_(product(a, b)), "NaN"),
    "writes before": (lambda a, b, out: beside(out.copy_(product(a, b)), -1).zero_(), "before"),
    "writes after": (lambda a, b, out: beside(out.copy_(product(a, b)), 48 * 40).zero_(), "after"),
}


@pytest.mark.parametrize("k", [1, 64, 65536])
def test_accepts_fp32_accumulation_and_reports_its_error(dtype, k):
    a, b = operands(dtype, k)
    error = ProductChecker(a, b, dtype).check(lambda out: out.copy_(product(a, b)))
    exact = a.double() @ b.double()
    assert error == pytest.approx(float((product(a, b).to(dtype) - exact).norm() / exact.norm()))


@pytest.mark.parametrize("k", [64, 65536])
@pytest.mark.parametrize("fault", FAULTS)
def test_rejects_a_kernel_that(dtype, k, fault, monkeypatch):
    monkeypatch.setattr(check, "_BLOCK_ELEMENTS", 5 * k)  # several blocks of rows
    a, b = operands(dtype, k)
    kernel, message = FAULTS[fault]
    with pytest.raises(WrongResult, match=message):
        ProductChecker(a, b, dtype).check(lambda out: kernel(a, b, out))


def test_rejects_less_precision_than_was_asked_for(dtype):
    a, b = operands(dtype, 1024)

    def cheat(out):
        if dtype == torch.float32:  # fp16 has TF32's ten bits
            return out.copy_(product(a.half(), b.half()))
        out.zero_()
        for k in range(0, 1024, 16):
            out += product(a[:, k : k + 16], b[k : k + 16]).to(dtype)

    with pytest.raises(WrongResult):
        ProductChecker(a, b, dtype).check(cheat)


def test_a_transpose_must_be_exact(dtype):
    x = torch.randn(5, 7).to(dtype)
    checker = ExactChecker(x.T)
    assert checker.check(lambda out: out.copy_(x.T)) == 0
    with pytest.raises(WrongResult, match=r"element \(0, 1\)"):
        checker.check(lambda out: out.copy_(x.view(7, 5)))
    with pytest.raises(WrongResult, match=r"\(6, 0\) is NaN or was never written"):
        checker.check(lambda out: out[:-1].copy_(x.T[:-1]))


def test_a_fused_layer_needs_both_its_bias_and_its_activation(dtype):
    (a, b), bias = operands(dtype, 64), torch.randn(40).to(dtype)
    checker = ProductChecker(a, b, dtype, check.bias_and_gelu(bias))
    gelu = torch.nn.GELU(approximate="tanh")
    assert checker.check(lambda out: out.copy_(gelu(product(a, b) + bias))) < 0.01
    for wrong in (product(a, b) + bias, gelu(product(a, b)), (product(a, b) + bias).relu()):
        with pytest.raises(WrongResult, match="should be"):
            checker.compare(wrong.to(dtype))


def test_holds_a_gate_and_a_residual_to_their_formulas(dtype):
    (a, b), residual = operands(dtype, 64), torch.randn(48, 40).to(dtype)
    gate, up = product(a, b).to(dtype).float().chunk(2, dim=1)
    silu = torch.nn.functional.silu
    for finish, right, wrong in [
        (check.swiglu, silu(gate) * up, silu(up) * gate),
        (check.plus(residual), product(a, b).to(dtype) + residual, product(a, b)),
    ]:
        checker = ProductChecker(a, b, dtype, finish, rounds_twice=True)
        checker.compare(right.to(dtype))
        with pytest.raises(WrongResult):
            checker.compare(wrong.to(dtype))


def test_tf32_may_round_its_inputs_to_11_bits_and_no_fewer(dtype):
    a, b = operands(torch.float32, 4096)
    checker, rounded = (
        ProductChecker(a, b, torch.float32, in_tf32=True),
        product(a.to(dtype), b.to(dtype)),
    )
    with pytest.raises(WrongResult) if dtype == torch.bfloat16 else contextlib.nullcontext():
        checker.compare(rounded)

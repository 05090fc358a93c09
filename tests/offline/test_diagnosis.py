"""The check's message names the usual mistakes, and none that was not made."""

import re

import pytest
import torch

from gemm_suite.measuring.check import ProductChecker, WrongResult

M, N, K = 150, 200, 1000
CAUSES = "unwritten|edge tiles|zero|(?:result was stored|. was read) transposed|\\w+ \\d+ of K|bits"


def in_16_bit_steps(a, b, out):
    out.zero_()
    for k in range(0, K, 8):
        out.copy_((out + a[:, k : k + 8] @ b[k : k + 8]).bfloat16())


MISTAKES = {
    "unwritten": lambda a, b, out: out[3:].copy_(a[3:] @ b),
    "edge tiles, unwritten": lambda a, b, out: out[:128, :128].copy_(a[:128] @ b[:, :128]),
    "edge tiles": lambda a, b, out: out.copy_(a @ b)[:, 192:].mul_(2),
    "zero": lambda a, b, out: out.zero_(),
    "result was stored transposed": lambda a, b, out: out.view(N, M).copy_((a @ b).T),
    "a was read transposed": lambda a, b, out: out.copy_(a.view(K, M).T @ b),
    "b was read transposed": lambda a, b, out: out.copy_(a @ b.T.view(K, N)),
    "last 40 of K": lambda a, b, out: out.copy_(a[:, :960] @ b[:960]),
    "last 1 of K": lambda a, b, out: out.copy_(a[:, :-1] @ b[:-1]),
    "first 32 of K": lambda a, b, out: out.copy_(a[:, 32:] @ b[32:]),
    "bits": in_16_bit_steps,
    "": lambda a, b, out: out.normal_(0, 30),
}


def message_for(kernel, dtype):
    a, b = torch.randn(M, K).to(dtype), torch.randn(N, K).to(dtype).T
    with pytest.raises(WrongResult) as caught:
        ProductChecker(a, b, dtype).check(lambda out: kernel(a.float(), b.float(), out))
    return str(caught.value)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_names_the_mistake_alone(mistake, dtype):
    assert ", ".join(re.findall(CAUSES, message_for(MISTAKES[mistake], dtype))) == mistake


def test_says_how_many_where_and_how_far():
    message = message_for(lambda a, b, out: out.copy_(a @ b)[10:20, 30:35].add_(K**0.5), torch.half)
    assert "50 of 30,000 are wrong, in rows 10 to 19 and columns 30 to 34" in message
    assert float(re.search(r"by about (\S+) of", message)[1]) == pytest.approx(1, abs=0.05)

"""The benchmark's checks of FP8, batches and quantizing pass torch's results, and fail faults."""

import pytest
import torch

from gemm_suite.analysis.runs import Key
from gemm_suite.measuring import workload
from gemm_suite.measuring.check import WrongResult
from gemm_suite.measuring.jobs import Batched, FastScaled, Grouped, Quantizing, Scaled
from gemm_suite.references.fp8 import quantized
from gemm_suite.registry.fp8 import QUANTIZED, results_in
from tests.operands import exact_grouped, exact_scaled


@pytest.fixture
def check(monkeypatch):
    monkeypatch.setattr(workload, "l2_bytes", lambda device: 1 << 10)

    def run(job, compute_into):
        inputs, _ = workload.Workload(job.problem, torch.device("cpu")).operands(0)
        return job.checker(inputs, None).check(lambda out: compute_into(out, *inputs))

    return run


@pytest.mark.parametrize(
    "job",
    [
        Scaled((40, 144, 14336), QUANTIZED, "blockwise"),
        FastScaled((40, 144, 14336), QUANTIZED, "rowwise_fast"),
    ],
    ids=lambda job: job.layout,
)
def test_fp8_may_not_skip_a_step_or_mistake_a_scale(check, job):
    def product(depth=None, turned=False):
        def compute_into(out, a, b, of_a, of_b):
            of_a = of_a.flip(0) if turned else of_a
            out.copy_(exact_scaled(a[:, :depth], b[:depth], of_a, of_b, job.scheme))

        return compute_into

    assert check(job, product()) < 2**-8
    for fault in (product(depth=-128), product(turned=True)):
        with pytest.raises(WrongResult):
            check(job, fault)


def test_each_product_of_a_batch_needs_its_own_operands(check):
    job = Batched((3, 20, 24, 32), torch.bfloat16)
    assert check(job, lambda out, a, b: out.copy_(a.float() @ b.float())) < 2**-8
    with pytest.raises(WrongResult, match=r"element \(20, "):
        check(job, lambda out, a, b: out.copy_(a.float() @ b[0].float()))


def test_groups_end_exactly_at_their_offsets(check):
    job = Grouped((9, 50, 24, 32), torch.bfloat16)
    assert check(job, lambda out, *inputs: out.copy_(exact_grouped(*inputs))) < 2**-8
    with pytest.raises(WrongResult):
        check(job, lambda out, a, b, offsets: out.copy_(exact_grouped(a, b, offsets + 1)))


def test_quantizing_must_write_both_results(check):
    job = Quantizing((130, 272), "128x128")

    def writing(*parts):
        def compute_into(out, x):
            for part in parts:
                place = results_in(out, x.shape, job.block)[part]
                place.copy_(quantized(x, job.block, QUANTIZED)[part])

        return compute_into

    assert check(job, writing(0, 1)) == 0
    for part in (0, 1):
        with pytest.raises(WrongResult):
            check(job, writing(part))


@pytest.mark.parametrize(
    ("op", "dtype", "shape", "flops", "size"),
    [
        ("fp8", "e4m3", (2, 3, 5), 60, 10 + 15 + 2 * 6),
        ("batched", "bf16", (7, 2, 3, 5), 7 * 60, 2 * 7 * (10 + 15 + 6)),
        ("grouped", "bf16", (7, 2, 3, 5), 60, 2 * (10 + 7 * 15 + 6)),
        ("quantize", "bf16", (2, 3), 0, 3 * 6),
    ],
)
def test_the_work_that_a_row_is_credited_with(op, dtype, shape, flops, size):
    names = {"layout": "", "stage": "", "backend": ""}
    key = Key.from_json({"op": op, "dtype": dtype, "shape": shape, **names})
    assert (key.flops, key.bytes) == (flops, size)

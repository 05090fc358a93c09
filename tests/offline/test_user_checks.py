"""What a user's kernel must pass beside the usual check. Graphs and streams are in tests/gpu."""

import pytest
import torch

from gemm_suite.analysis.inspection.user_kernel import UserKernel
from gemm_suite.measuring.check import WrongResult
from gemm_suite.measuring.jobs import Batched, Product
from gemm_suite.measuring.user.examination import Examination
from gemm_suite.measuring.user.worker import contender_of
from gemm_suite.measuring.workload import Workload
from tests import users_kernels
from tests.api.stand_in import pretend_the_cpu_is_a_gpu

JOB = Product((67, 40, 96), torch.float32, "nn")


@pytest.fixture
def examine(monkeypatch):
    pretend_the_cpu_is_a_gpu(monkeypatch)
    monkeypatch.setattr(users_kernels, "_kept", {})

    def examine(function, job=JOB):
        monkeypatch.setattr(UserKernel, "load", lambda _: function)
        row = contender_of(UserKernel.parse(f"{users_kernels.__file__}:any"), job.op)
        workload = Workload(job.problem, torch.device("cpu"), is_timed=False)
        Examination(job, row, workload).check_calls()

    return examine


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("caches_its_result", "keeps something from an earlier call"),
        ("caches_b", "keeps something from an earlier call"),
        ("reuses_its_result", "the same memory from each call"),
        ("changes_b", "changed its input number 2"),
        ("writes_past_its_result", "guard band after its result"),
        ("leaves_the_last_rows", "rows 64 to 66 .* only in edge tiles: unwritten"),
        ("skips_the_last_step", "the last 16 of K were left out"),
        ("rounds_to_11_bits", "too few bits"),
        ("returns_fp64", r"returned \(67, 40\) float64 on cpu, and should return .* float32"),
        ("returns_nothing", "returned nothing"),
    ],
)
def test_each_fault_is_named(examine, name, message):
    examine(users_kernels.right)
    with pytest.raises(WrongResult, match=message):
        examine(getattr(users_kernels, name))


def test_lower_precision_is_found_where_a_long_sum_hides_it(examine):
    deep = Product((8, 8, 65536), torch.float32, "nn")
    examine(users_kernels.right, deep)
    with pytest.raises(WrongResult, match="too little precision: with one number in each row"):
        examine(users_kernels.rounds_to_11_bits, deep)


def test_a_result_in_any_layout_and_scratch_of_any_type_are_taken(examine):
    def by_columns(a, b):
        counts = torch.zeros(3, dtype=torch.int64) + torch.empty(0).sum()
        return (b.mT @ a.mT).mT.clone().add_(counts.sum())

    examine(by_columns)
    examine(by_columns, Batched((3, 8, 16, 24), torch.float32))
    with pytest.raises(WrongResult, match="returned list"):
        examine(lambda a, b: [a @ b])


def test_a_compiled_function_stays_compiled(examine):
    runs = []

    def backend(graph, _):
        return lambda *inputs: (runs.append(1), graph(*inputs))[1]

    compiled = torch.compile(lambda a, b: a @ b, backend=backend)
    examine(compiled)
    runs.clear()
    compiled(torch.ones(67, 96), torch.ones(96, 40))
    assert runs

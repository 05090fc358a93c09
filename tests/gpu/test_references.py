import pytest
import torch

import gemm_suite
from gemm_suite.references.nvcc import build_all
from gemm_suite.registry.contenders import CUBLAS
from gemm_suite.triton_kernels.core.problem import Problem, describe_device
from tests.operands import assert_exact_and_contained, framed_inputs
from tests.routes import why_not

CUTLASS = [
    kernel
    for kernel in gemm_suite.kernels()
    if (kernel.op, kernel.backend) == ("matmul", "cutlass")
]
(HEURISTICS,) = (kernel for kernel in gemm_suite.kernels() if kernel.stage == "heuristics")
FORMS = {
    "bf16-nt": (torch.bfloat16, torch.bfloat16, "nt"),
    "fp16_to_fp32-nn": (torch.float16, torch.float32, "nn"),
    "fp32-nn": (torch.float32, torch.float32, "nn"),
    "fp32-nt": (torch.float32, torch.float32, "nt"),
}


@pytest.fixture(scope="module")
def built():
    """All at once, because each takes most of a minute."""
    device = describe_device(torch.device("cuda"))
    problems = [Problem.dense(8, 8, 8, *form) for form in FORMS.values()]
    pairs = [(kernel.candidates[0].kernel, problem) for kernel in CUTLASS for problem in problems]
    build_all(gemm.plan(p, device).build for gemm, p in pairs if not why_not(gemm, p, device))


@pytest.mark.usefixtures("built")
@pytest.mark.parametrize(
    ("kernel", "form"),
    [
        pytest.param(kernel, form, id=f"{kernel.stage}-{form}")
        for kernel in CUTLASS
        for form, (dtype, *_) in FORMS.items()
        if dtype in kernel.candidates[0].kernel.dtypes
    ],
)
def test_cutlass_is_exact(kernel, form):
    dtype, out_dtype, layout = FORMS[form]
    a, b = framed_inputs(300, 520, 200, dtype, layout == "nt")
    if reason := kernel.why_not(a, b):
        pytest.skip(reason)
    assert_exact_and_contained(lambda out: kernel(a, b, out=out), a, b, out_dtype)
    if dtype != torch.float32:
        assert "multiples of 8" in kernel.why_not(a[:, :199], b[:199])


def test_cutlass_is_exact_with_each_of_its_splits():
    a, b = framed_inputs(104, 200, 4168, torch.bfloat16, b_transposed=True)
    (sm80,) = (kernel for kernel in CUTLASS if kernel.stage == "sm80")
    if reason := sm80.why_not(a, b):
        pytest.skip(reason)
    forms = [form for form in sm80.candidates if form.kernel.config.splits > 1]
    assert forms
    for form in forms:
        assert_exact_and_contained(lambda out, form=form: form(a, b, out=out), a, b, a.dtype)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(300, 520, 200), (24, 72, 8200), (1, 33, 1)], ids=str)
def test_each_of_cublaslts_algorithms_is_exact(shape, form):
    dtype, out_dtype, layout = FORMS[form]
    a, b = framed_inputs(*shape, dtype, layout == "nt", a_transposed=shape[0] == 24)
    for run in HEURISTICS.candidates:
        assert_exact_and_contained(lambda out, run=run: run(a, b, out=out), a, b, out_dtype)


def test_cublas_writes_fp32_from_fp16():
    a, b = framed_inputs(300, 520, 200, torch.float16, b_transposed=False)
    assert_exact_and_contained(lambda out: CUBLAS(a, b, out=out), a, b, torch.float32)


@pytest.mark.usefixtures("user_allows_tf32")
def test_cublas_does_not_use_tf32_even_if_the_user_does():
    identity, b = torch.eye(512, device="cuda"), torch.full((512, 512), 2049.0, device="cuda")
    assert torch.equal(CUBLAS(identity, b), b)
    assert all(torch.equal(run(identity, b), b) for run in HEURISTICS.candidates)
    assert torch.backends.cuda.matmul.allow_tf32

import ctypes
import dataclasses
import subprocess

import pytest
import torch
import triton

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.cuda.errors import CompileError
from gemm_suite.references import cublas, cute, cutlass, cutlass_fp8, nvcc
from gemm_suite.registry.problems import scaled
from gemm_suite.triton_kernels.core.problem import Problem
from tests.marks import exhaustive

PROBLEM = Problem.dense(4096, 4096, 4096, torch.bfloat16, layout="nt")


def default_build(name):
    return cutlass.CANDIDATES[name][0].plan(PROBLEM, H100).build


@exhaustive
def test_cutlass_builds_once_and_uses_the_tensor_cores(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMM_SUITE_CACHE", str(tmp_path))
    builds = {"HGMMA.64x256x16": default_build("cooperative"), "HMMA.16816": default_build("sm80")}
    progress = []
    nvcc.build_all(builds.values(), progress.append)
    assert "[2/2]" in progress[-1]
    nvcc.build_all(builds.values(), pytest.fail)

    for instruction, build in builds.items():
        assert hasattr(ctypes.CDLL(build.library()), "run_gemm")
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-sass", build.library()]
        assert instruction in subprocess.check_output(command, text=True)


@exhaustive
def test_the_cute_transposes_build():
    problem = Problem.transposition(4096, 4096, torch.float32)
    library = cute.CANDIDATES["swizzled"][0].plan(problem, H100).build.library()
    assert hasattr(ctypes.CDLL(library), "run_transpose")


def test_a_failed_build_carries_the_log():
    build = dataclasses.replace(default_build("sm80"), arch="sm_1")
    with pytest.raises(CompileError, match="Unsupported gpu architecture"):
        build.library()


def test_an_inherited_fp32_precision_stays_inherited(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "none")
    monkeypatch.setattr(torch.backends, "fp32_precision", "tf32")
    with cublas.precision_flags():
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    torch.backends.fp32_precision = "ieee"
    assert torch.backends.cuda.matmul.fp32_precision == "ieee"


@pytest.mark.usefixtures("user_allows_tf32")
def test_cublas_flags_are_set_and_then_restored_even_after_an_error():
    flags = torch.backends.cuda.matmul

    def state():
        return flags.fp32_precision, flags.allow_bf16_reduced_precision_reduction

    def fail_inside():
        with cublas.precision_flags():
            raise LookupError(state())

    with pytest.raises(LookupError) as inside:
        fail_inside()
    assert inside.value.args[0] == ("ieee", False)
    assert state() == ("tf32", True)


@pytest.mark.parametrize(
    ("kernel", "problem", "own"),
    [
        (cutlass_fp8.CANDIDATES[0], scaled((256,) * 3, "tensor", True), ("scale_a", "scale_b")),
        (cutlass.CANDIDATES["sm80"][-1], Problem.dense(64, 64, 8192, torch.half), ("partials",)),
        (cutlass.CANDIDATES["sm80"][0], Problem.dense(64, 64, 8192, torch.half), ()),
    ],
    ids=["fp8", "split-K", "plain"],
)
def test_each_address_reaches_its_own_field_of_a_call(kernel, problem, own):
    addresses = {name: 1 + i for i, name in enumerate(("a", "b", "out", "stream", *own))}
    struct = kernel.plan(problem, H100).struct(**addresses)
    assert {name: getattr(struct, name.replace("out", "c")) for name in addresses} == addresses

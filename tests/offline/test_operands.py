"""Refusals, which are decided before anything touches a GPU."""

import pytest
import torch

import gemm_suite
import gemm_suite.triton_kernels
from gemm_suite.registry.api import DISPATCHER
from gemm_suite.registry.stages import STAGES
from tests.offline.compiling import DEVICES, H100


def x(*shape, dtype=torch.float16):
    return torch.zeros(shape, dtype=dtype)


SQUARE, FP32 = x(8, 8), x(8, 8, dtype=torch.float32)
BAD_CALLS = {
    "a must be a torch.Tensor, got list": ([[1.0]], SQUARE, {}),
    "out must be a torch.Tensor": (SQUARE, SQUARE, {"out": 0}),
    r"b must be \(K, N\)": (SQUARE, x(2, 8, 8), {}),
    r"K differs: a is \(8, 8\) and b is \(9, 8\)": (SQUARE, x(9, 8), {}),
    "one dtype": (SQUARE, FP32, {}),
    "got torch.float64": (SQUARE.double(), SQUARE.double(), {}),
    "one CUDA device, got cpu": (SQUARE, SQUARE, {}),
    "at most": (x(1, 8).expand(2**31, 8), SQUARE, {}),
    r"out must be \(8, 8\)": (SQUARE, SQUARE, {"out": x(8, 9)}),
    "out overlaps an input": (SQUARE, x(8, 8), {"out": SQUARE.T}),
    "out is broadcast": (SQUARE, SQUARE, {"out": x(1, 8).expand(8, 8)}),
    "not torch.bfloat16": (SQUARE, SQUARE, {"out_dtype": torch.bfloat16}),
    "but out_dtype is": (SQUARE, SQUARE, {"out": x(8, 8), "out_dtype": torch.float32}),
    "precision must be": (SQUARE, SQUARE, {"precision": "fast"}),
    "'tf32' has no kernel": (FP32, FP32, {"precision": "tf32"}),
}


@pytest.mark.parametrize("package", [gemm_suite, gemm_suite.triton_kernels], ids=["cuda", "triton"])
@pytest.mark.parametrize("cause", BAD_CALLS)
def test_matmul_names_the_cause(package, cause):
    a, b, options = BAD_CALLS[cause]
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=cause):
        package.matmul(a, b, **options)


def test_every_contender_refuses_cpu_tensors():
    for kernel in gemm_suite.kernels():
        inputs = [SQUARE] * (2 if kernel.op == "matmul" else 1)
        assert "CUDA device" in kernel.why_not(*inputs)
        with pytest.raises(ValueError, match="CUDA device"):
            kernel(*inputs)


@pytest.mark.parametrize(
    ("a", "b", "out", "rule"),
    [
        (x(64, 511), x(511, 64), None, "rows of a aligned to 16 bytes, got a pitch of 1022"),
        (x(64, 64), x(64, 65)[:, :64], None, "rows of b aligned"),
        (x(4097)[1:].view(64, 64), x(64, 64), None, "offset of 2"),
        (x(64, 63).T, x(64, 64), None, "a to be row-major"),
        (x(64, 64), x(470, 64).T, x(64, 512)[:, :470], "N to be a multiple of 8"),
        (x(64, 64), x(64, 64), x(64, 65)[:, :64], "rows of out aligned"),
        (FP32, FP32, None, "needs bf16 or fp16 inputs"),
    ],
)
def test_a_stage_names_its_rule(a, b, out, rule):
    assert rule in STAGES["persistent"].cuda.why_unsupported(a, b, out, H100)


@pytest.mark.parametrize(
    ("a", "b"),
    [(x(64, 64), x(64, 64).T), (x(1, 7), x(7, 8)), (x(3, 72)[:, :65], x(65, 72)[:, 8:])],
)
def test_a_stage_takes_aligned_views(a, b):
    assert STAGES["persistent"].cuda.why_unsupported(a, b, None, H100) is None


def test_other_gpus_get_the_reason():
    turing, ampere = DEVICES[:2]
    assert "Hopper" in STAGES["persistent"].cuda.why_unsupported(SQUARE, SQUARE, None, ampere)
    assert DISPATCHER.why_unsupported(SQUARE, SQUARE, None, ampere) is None
    bf16 = SQUARE.bfloat16()
    assert "needs sm_80 or later" in DISPATCHER.why_unsupported(bf16, bf16, None, turing)
    assert DISPATCHER.why_unsupported(SQUARE, SQUARE, None, turing) is None

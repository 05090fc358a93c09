"""Refusals, which are decided before anything touches a GPU."""

import pytest
import torch

import gemm_suite
import gemm_suite.triton_kernels
from gemm_suite.analysis.inspection.architectures import DEVICES, H100
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from tests.routes import why_not


def x(*shape, dtype=torch.float16):
    return torch.zeros(shape, dtype=dtype)


def why_unsupported(a, b, out, device):
    return why_not(STAGES["persistent"].cuda, product_of(a, b, out), device)


SQUARE, FP32 = x(8, 8), x(8, 8, dtype=torch.float32)
FP8, ONE, OFFSETS = SQUARE.to(torch.float8_e4m3fn), torch.ones(()), x(2, dtype=torch.int32)
SCHEMES = (
    r"one number each \(tensor-wise\), \(8, 1\) and \(1, 8\) \(row-wise\), or \(8, 1\) and \(1, 1\)"
)
INPUTS = {
    "transpose": [SQUARE],
    "matmul": [SQUARE] * 2,
    "batched": [x(2, 8, 8)] * 2,
    "grouped": [SQUARE, x(2, 8, 8), OFFSETS],
    "fp8": [FP8, FP8.T, ONE, ONE],
    "fp8_fast": [FP8, FP8.T, ONE, ONE],
}
BAD_CALLS = [
    ("a must be a torch.Tensor, got list", "matmul", ([[1.0]], SQUARE), {}),
    ("b must be a torch.Tensor, got NoneType", "matmul", (SQUARE, None), {}),
    ("out must be a torch.Tensor", "matmul", (SQUARE, SQUARE), {"out": 0}),
    ("b must be a dense tensor", "matmul", (SQUARE, SQUARE.to_sparse()), {}),
    ("the batches do not broadcast", "matmul", (x(3, 8, 8), x(2, 8, 8)), {}),
    (r"K differs: a is \(8, 8\) and b is \(9,\)", "matmul", (SQUARE, x(9)), {}),
    (r"out must be \(2, 8\)", "matmul", (x(8), x(2, 8, 8)), {"out": x(2, 1, 8)}),
    (r"b must be \(\.\.\., K, N\) or \(K,\)", "matmul", (SQUARE, x()), {}),
    (r"b must be \(groups, K, N\)", "grouped_matmul", (SQUARE, SQUARE, OFFSETS), {}),
    ("K differs", "grouped_matmul", (SQUARE, x(2, 9, 8), OFFSETS), {}),
    (r"offsets must be \(3,\) in torch.int32", "grouped_matmul", (SQUARE, x(3, 8, 8), OFFSETS), {}),
    ("in torch.int64", "grouped_matmul", (SQUARE, x(2, 8, 8), OFFSETS.long()), {}),
    ("offsets must be a torch.Tensor", "grouped_matmul", (SQUARE, x(2, 8, 8), [4, 8]), {}),
    ("one CUDA device", "grouped_matmul", (SQUARE, x(2, 8, 8), OFFSETS), {}),
    ("must each be torch.float8_e4m3fn or", "scaled_matmul", (SQUARE, FP8, ONE, ONE), {}),
    ("K differs", "scaled_matmul", (FP8, FP8[1:], ONE, ONE), {}),
    ("scale_a must be a torch.Tensor, got float", "scaled_matmul", (FP8, FP8, 1.0, ONE), {}),
    (SCHEMES + r".*Got \(8,\)", "scaled_matmul", (FP8, FP8, FP32[0], FP32[:1]), {}),
    (SCHEMES, "scaled_matmul", (FP8, FP8, FP32[:, :1], FP32[:, :1]), {}),
    (SCHEMES + ".*float16", "scaled_matmul", (FP8, FP8, ONE, ONE.half()), {}),
    ("out_dtype must be", "scaled_matmul", (FP8, FP8, ONE, ONE), {"out_dtype": FP8.dtype}),
    (r"bias must be \(8,\)", "scaled_matmul", (FP8, FP8, ONE, ONE), {"bias": SQUARE}),
    ("one CUDA device", "scaled_matmul", (FP8, FP8, ONE, ONE), {}),
    ("x must be a matrix", "quantize", (x(2, 8, 8), (1, -1)), {}),
    ("x must be one of", "quantize", (FP8, (1, -1)), {}),
    (r"block must be \(rows, columns\)", "quantize", (SQUARE, 128), {}),
    (r"got \(0, 128\)", "quantize", (SQUARE, (0, 128)), {}),
    ("dtype must be", "quantize", (SQUARE, (1, 128)), {"dtype": torch.int8}),
    ("one CUDA device", "quantize", (SQUARE, (1, 128)), {}),
    (r"K differs: a is \(8, 8\) and b is \(9, 8\)", "matmul", (SQUARE, x(9, 8)), {}),
    ("one dtype", "matmul", (SQUARE, FP32), {}),
    ("got torch.float64", "matmul", (SQUARE.double(), SQUARE.double()), {}),
    ("one CUDA device, got cpu", "matmul", (SQUARE, SQUARE), {}),
    ("one CUDA device, got cpu", "matmul", (SQUARE, x(8, 8).requires_grad_()), {}),
    ("one CUDA device, got cpu", "explain", (SQUARE, SQUARE), {}),
    ("at most", "matmul", (x(1, 8).expand(2**31, 8), SQUARE), {}),
    (r"out must be \(8, 8\)", "matmul", (SQUARE, SQUARE), {"out": x(8, 9)}),
    ("out overlaps an input", "matmul", (SQUARE, x(8, 8)), {"out": SQUARE.T}),
    ("out is broadcast", "matmul", (SQUARE, SQUARE), {"out": x(1, 8).expand(8, 8)}),
    ("not torch.bfloat16", "matmul", (SQUARE, SQUARE), {"out_dtype": torch.bfloat16}),
    ("but out_dtype is", "matmul", (SQUARE, SQUARE), {"out": x(8, 8), "out_dtype": torch.float32}),
    ("precision must be", "matmul", (SQUARE, SQUARE), {"precision": "fast"}),
    (r"weight must be \(N, K\)", "linear", (SQUARE, x(2, 8, 8)), {}),
    (r"K differs: x is \(8, 8\) and weight is \(8, 9\)", "linear", (SQUARE, x(8, 9)), {}),
    (r"bias must be \(8,\)", "linear", (SQUARE, SQUARE, x(9)), {}),
    ("bias must have one dtype", "linear", (SQUARE, SQUARE, FP32[0]), {}),
    ("bias must be a torch.Tensor", "linear", (SQUARE, SQUARE, 1.0), {}),
    ("activation must be one of", "linear", (SQUARE, SQUARE), {"activation": torch.relu}),
    ("x must be a matrix", "transpose", (x(2, 8, 8),), {}),
    ("got torch.int32", "transpose", (SQUARE.int(),), {}),
    ("out must have one dtype", "transpose", (SQUARE,), {"out": FP32}),
    ("out overlaps an input", "transpose", (SQUARE,), {"out": SQUARE}),
]


@pytest.mark.parametrize("package", [gemm_suite, gemm_suite.triton_kernels], ids=["cuda", "triton"])
@pytest.mark.parametrize(("cause", "function", "arguments", "options"), BAD_CALLS)
def test_the_error_names_the_cause(package, cause, function, arguments, options):
    with pytest.raises((TypeError, ValueError), match=cause):
        getattr(package, function)(*arguments, **options)


def test_every_contender_refuses_cpu_tensors():
    for kernel in gemm_suite.kernels():
        inputs = INPUTS[kernel.op]
        assert "CUDA device" in kernel.why_not(*inputs)
        with pytest.raises(ValueError, match="CUDA device"):
            kernel(*inputs)


@pytest.mark.parametrize(
    ("a", "b", "out", "rule"),
    [
        (x(64, 511), x(511, 64), None, "rows of a aligned to 16 bytes, got a pitch of 1022"),
        (x(64, 64), x(64, 65)[:, :64], None, "rows of b aligned"),
        (x(4097)[1:].view(64, 64), x(64, 64), None, "offset of 2"),
        (x(64, 63).T, x(64, 64), None, "rows of a aligned"),
        (x(64, 128)[:, ::2], x(64, 64), None, "a to be row-major"),
        (x(64, 64), x(470, 64).T, x(64, 512)[:, :470], "N to be a multiple of 8"),
        (x(64, 64), x(64, 64), x(64, 65)[:, :64], "rows of out aligned"),
        (FP32, FP32, None, "needs bf16 or fp16 inputs"),
    ],
)
def test_a_stage_names_its_rule(a, b, out, rule):
    assert rule in why_unsupported(a, b, out, H100)


@pytest.mark.parametrize(
    ("a", "b"),
    [(x(64, 64), x(64, 64).T), (x(1, 7), x(7, 8)), (x(3, 72)[:, :65], x(65, 72)[:, 8:])],
)
def test_a_stage_takes_aligned_views(a, b):
    assert why_unsupported(a, b, None, H100) is None


def test_other_gpus_get_the_reason():
    assert "Hopper" in why_unsupported(SQUARE, SQUARE, None, DEVICES[1])

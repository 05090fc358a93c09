"""The public `matmul` of both back ends."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.operands import SENTINEL, assert_exact, integers

DTYPES = [torch.bfloat16, torch.float16, torch.float32]
VIEWS = {
    "odd K": lambda x: (x(64, 511), x(511, 64)),
    "odd everything": lambda x: (x(129, 65), x(257, 65).T),
    "odd pitch": lambda x: (x(64, 65)[:, :64], x(64, 65)[:, :64]),
    "storage offset": lambda x: (x(4097)[1:].view(64, 64), x(4097)[1:].view(64, 64).T),
    "transposed a": lambda x: (x(64, 63).T, x(64, 64)),
    "stepped": lambda x: (x(128, 128)[::2, ::2], x(128, 128)[::2, ::2]),
    "broadcast": lambda x: (x(1, 64).expand(64, 64), x(64, 1).expand(64, 64)),
    "one column": lambda x: (x(64, 64), x(64, 1)),
    "outer product": lambda x: (x(64, 1), x(1, 64)),
    "one element": lambda x: (x(1, 1), x(1, 1)),
    "vector": lambda x: (x(64), x(64, 64)),
    "batch": lambda x: (x(3, 2, 5, 64).transpose(0, 1), x(64, 64)),
    "no rows": lambda x: (x(0, 64), x(64, 64)),
    "no K": lambda x: (x(3, 5, 0), x(0, 64)),
}


@pytest.fixture(autouse=True)
def tensor_cores(gpu):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("16-bit inputs need sm_80 or later")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("view", VIEWS)
def test_takes_any_view(matmul, view, dtype):
    a, b = VIEWS[view](lambda *shape: integers(*shape, dtype=dtype))
    result = matmul(a, b)
    assert result.dtype == dtype
    assert_exact(result, a, b)


def test_out_dtype_keeps_the_fp32_sum(matmul):
    a = torch.ones(64, 2049, dtype=torch.float16, device="cuda")
    result = matmul(a, a.T, out_dtype=torch.float32)
    assert result.dtype == torch.float32
    assert (result == 2049).all()


def test_fp32_is_not_rounded_to_tf32(matmul):
    b = torch.full((64, 64), 2049.0, device="cuda")
    assert torch.equal(matmul(torch.eye(64, device="cuda"), b), b)


def test_columns_beside_out_are_untouched(matmul):
    a, b = integers(1024, 64), integers(64, 470)
    buffer = torch.full((1024, 512), SENTINEL, dtype=a.dtype, device="cuda")
    assert_exact(matmul(a, b, out=buffer[:, :470]), a, b)
    assert (buffer[:, 470:] == SENTINEL).all()


@pytest.mark.parametrize(
    "make_out",
    [
        lambda: integers(48, 4, 16).permute(1, 2, 0),
        lambda: integers(16, 4, 48).transpose(0, 1),
        lambda: integers(4 * 16 * 48 + 1)[1:].view(4, 16, 48),
    ],
    ids=["column-major", "not a matrix", "misaligned"],
)
def test_writes_into_any_view(matmul, make_out):
    a, b, out = integers(4, 16, 64), integers(64, 48), make_out()
    assert matmul(a, b, out=out) is out
    assert_exact(out, a, b)


def test_new_tensors_of_the_same_shape_are_not_confused(matmul):
    pairs = [(integers(256, 128), integers(128, 256)) for _ in range(3)]
    for result, (a, b) in zip([matmul(a, b) for a, b in pairs], pairs, strict=True):
        assert_exact(result, a, b)


def test_as_a_threads_first_cuda_call(matmul):
    a, b = integers(256, 128), integers(128, 256)
    out = matmul(a, b).zero_()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(matmul, a, b, out=out).result()
    assert_exact(out, a, b)


def test_first_met_inside_a_graph_capture(matmul):
    a, b = integers(72, 139, dtype=torch.float16), integers(42, 139, dtype=torch.float16).T
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = matmul(a, b, out_dtype=torch.float32)
    a.copy_(integers(72, 139))
    graph.replay()
    assert_exact(result, a, b)


def test_on_a_gpu_that_is_not_current(matmul):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    current = torch.cuda.current_device()
    a = integers(64, 64, device=f"cuda:{(current + 1) % torch.cuda.device_count()}")
    assert_exact(matmul(a, a), a, a)
    assert torch.cuda.current_device() == current


def test_refuses_what_only_shows_on_a_gpu(matmul):
    a = integers(64, 64)
    with pytest.raises(ValueError, match="one CUDA device"):
        matmul(a, a.cpu())
    with pytest.raises(ValueError, match="autograd"):
        matmul(a, a.clone().requires_grad_())
    with torch.no_grad():
        assert_exact(matmul(a, a.clone().requires_grad_()), a, a)

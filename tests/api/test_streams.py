"""Streams, threads and CUDA graphs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from triton.runtime import _allocation

from tests.operands import assert_exact

# For the small tiles, split-K and the persistent kernel.
every_shape = pytest.mark.parametrize(
    ("m", "n", "k"), [(256, 256, 128), (256, 256, 16384), (2048, 2048, 128)]
)


@every_shape
def test_as_a_threads_first_cuda_call(gpu_api, m, n, k):
    a, b, allocator = gpu_api.integers(m, k), gpu_api.integers(k, n), _allocation._allocator.get()
    out = gpu_api.matmul(a, b).zero_()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(gpu_api.matmul, a, b, out=out).result()
    assert_exact(out, a, b)
    assert _allocation._allocator.get() is allocator


@every_shape
def test_threads_on_their_own_streams_repeat_bit_for_bit(gpu_api, m, n, k):
    pairs = [(gpu_api.normal(m, k), gpu_api.normal(k, n)) for _ in range(4)]
    expected = [gpu_api.matmul(a, b) for a, b in pairs]
    torch.cuda.synchronize()

    def repeats(pair, first):
        with torch.cuda.stream(torch.cuda.Stream()):
            results = [gpu_api.matmul(*pair) for _ in range(200 if k > m else 20)]
            return all(torch.equal(first, result) for result in results)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(repeats, pairs, expected))


def test_waits_for_earlier_work_on_its_stream(gpu_api):
    a, b = gpu_api.integers(256, 128), gpu_api.integers(128, 256)
    late = torch.zeros_like(a)
    gpu_api.matmul(late, b)  # planned on the default stream
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        assert_exact(gpu_api.matmul(late.copy_(a), b), a, b)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(("m", "n"), [(16, 4096), (250, 250), (64, 1024), (2048, 2048)])
def test_a_kernel_that_starts_early_waits_for_the_one_before(gpu_api, m, n, dtype):
    """Each product overwrites what the one before it reads, and reads what that one writes."""
    start, order = gpu_api.integers(m, n, dtype=dtype), torch.randperm(n, device="cuda")
    permutation = torch.eye(n, dtype=dtype, device="cuda")[:, order]
    x, y, turned, expected = start.clone(), torch.empty_like(start), start.new_empty(n, m), start
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(20):
            gpu_api.matmul(x, permutation, out=y, precision="split")
            gpu_api.matmul(y, permutation, out=x, precision="split")
            gpu_api.transpose(gpu_api.transpose(x, out=turned), out=y)
            gpu_api.matmul(y, permutation, out=x, precision="split")
    graph.replay()
    for _ in range(60):
        expected = expected[:, order]
    assert torch.equal(x, expected)


@pytest.mark.parametrize(("m", "n", "k"), [(72, 42, 139), (72, 42, 4139), (2000, 2056, 139)])
def test_first_met_inside_a_graph_capture(gpu_api, m, n, k):
    a, b = gpu_api.integers(m, k, dtype=torch.half), gpu_api.integers(n, k, dtype=torch.half).T
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = gpu_api.matmul(a, b, out_dtype=torch.float32)
    gpu_api.matmul(a.clone(), b.clone(), out_dtype=torch.float32)  # aims the plan elsewhere
    a.copy_(gpu_api.integers(m, k))
    graph.replay()
    assert_exact(result, a, b)

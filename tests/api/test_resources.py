"""Workspace, caches and compiling."""

import gc
import itertools
import random
import weakref

import pytest
import torch
import triton

from gemm_suite.cuda import kernel
from gemm_suite.triton_kernels.core.functions.operation import FORMS_PER_THREAD
from gemm_suite.triton_kernels.core.select.library import REMEMBERED_CHOICES
from gemm_suite.triton_kernels.library.fitted_tiles import gemm_fitted_tiles
from tests.marks import exhaustive
from tests.operands import assert_exact

COSTLY_VIEWS = {
    "short rows": lambda x: (x(2**25, 2), x(2, 2)),
    "short columns": lambda x: (x(2, 2**25).T[1:], x(2, 2)),
    "batch": lambda x: (x(2048, 2048, 9).transpose(0, 1), x(9, 1)),
    "deep": lambda x: (x(1024, 8191), x(8191, 1023)),
}


@pytest.mark.parametrize("view", COSTLY_VIEWS)
def test_workspace_is_at_most_twice_the_operands_and_64_mib(gpu_api, view):
    a, b = COSTLY_VIEWS[view](gpu_api.normal)
    out = a.new_empty(b.shape[1], *a.shape[:-1]).movedim(0, -1)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    gpu_api.matmul(a, b, out=out)
    limit = 2 * (a.nbytes + b.nbytes + out.nbytes) + 2**26
    assert 0 < torch.cuda.max_memory_allocated() - before <= limit
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize(("n", "k"), [(72, 72), (72, 4100), (2048, 64)])
def test_no_tensor_is_kept_alive(api, n, k):
    x, weight, bias = api.normal(n + 1, k), api.normal(n, k), api.normal(n)
    results = api.linear(x, weight, bias), api.matmul(x, weight.T), api.transpose(x)
    storages = [weakref.ref(t.untyped_storage()) for t in (x, weight, bias, *results)]
    assert all(storage() is not None for storage in storages)
    del x, weight, bias, results
    assert all(storage() is None for storage in storages)


def test_kernels_survive_garbage_collection(gpu_api):
    """This shape runs in clusters. From 3.8, Triton unloads the kernels that are collected."""
    a, b = gpu_api.integers(4096, 4096), gpu_api.integers(4096, 4096).T
    out, graph = gpu_api.matmul(a, b), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gpu_api.matmul(a, b, out=out)
    for start in (lambda: gpu_api.matmul(a, b, out=out), graph.replay) * 2:
        gpu_api.internals.matmul_op.prepared.by_form.clear()
        gemm_fitted_tiles.device_caches.clear()
        gc.collect()
        out.zero_()
        start()
        assert_exact(out, a, b)


@exhaustive
def test_nothing_grows_with_more_shapes(api):
    a, b = api.normal(16, 128), api.normal(128, 128)
    sizes = list(itertools.product(range(2, 110), repeat=2))
    random.Random(0).shuffle(sizes)

    def objects_after(sizes):
        for n, k in sizes:
            api.matmul(a[:, :k], b[:n, :k].T)
        assert len(api.internals.library._fastest) <= REMEMBERED_CHOICES < 10000
        api.internals.library.forget_choices()
        gc.collect()
        return len(gc.get_objects())

    assert FORMS_PER_THREAD < 1600
    settled = objects_after(sizes[:1600])  # these fill every cache, and meet every kernel
    assert objects_after(sizes[1600:11600]) < settled + 1000


def test_a_range_of_sizes_takes_a_handful_of_compiles(gpu_api, monkeypatch):
    compiles, a, b = [], gpu_api.normal(1100, 4096), gpu_api.normal(4096, 4096)
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda **_: compiles.append(None))
    loaded = kernel.load.cache_info().misses
    for m in range(1000, 1101):
        gpu_api.matmul(a[:m], b)
    assert len(compiles) + kernel.load.cache_info().misses - loaded <= 6

"""Every stage, in both languages, through `kernels()`."""

import pytest
import torch

import gemm_suite
from gemm_suite.measuring.check import ProductChecker
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.functions.standalone import StandaloneMatmul
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES
from tests.gpu.requirements import require_memory, supported_dtype
from tests.operands import assert_exact, assert_exact_and_contained, framed_inputs, integers
from tests.routes import is_one_of_our_kernels

PRODUCTS = [kernel for kernel in gemm_suite.kernels() if kernel.op == "matmul"]
TWINS = list(filter(is_one_of_our_kernels, PRODUCTS))
HALVES = (torch.bfloat16, torch.float16)
SHAPES = [
    (1, 1, 1),
    (1, 8, 1),
    (128, 128, 64),
    (129, 257, 65),
    (129, 264, 65),
    (256, 256, 16),  # K is shorter than the pipeline
    (384, 1280, 2064),  # 3×5 tiles, and enough steps to split
    (768, 3072, 128),  # 6×12 tiles
    (1537, 2057, 65),  # ragged, in the largest tiles
    (2320, 4112, 1040),  # several tiles for each SM, and rings that wrap in mid-tile
    (0, 64, 64),
    (64, 0, 64),
    (64, 64, 0),
]

every_twin = pytest.mark.parametrize("kernel", TWINS, ids=lambda k: f"{k.stage}-{k.backend}")


def gemm_of(kernel):
    return kernel.candidates[0].kernel


def forms():
    halves = [(dtype, out) for dtype in HALVES for out in (dtype, torch.float32)]
    forms = [(*types, layout) for types in halves for layout in ("nn", "nt")]
    for kernel in TWINS:
        for dtype, out_dtype, layout in [*forms, (torch.float32, torch.float32, "nn")]:
            if dtype in gemm_of(kernel).dtypes:
                types = f"{DTYPE_NAMES[dtype]}_to_{DTYPE_NAMES[out_dtype]}"
                name = f"{kernel.stage}-{kernel.backend}-{types}-{layout}"
                yield pytest.param(kernel, dtype, out_dtype, layout == "nt", id=name)


@pytest.mark.parametrize(("kernel", "dtype", "out_dtype", "b_transposed"), list(forms()))
def test_is_exact_and_stays_inside_its_views(kernel, dtype, out_dtype, b_transposed):
    supported_dtype(gemm_of(kernel), dtype)
    for m, n, k in SHAPES:
        a, b = framed_inputs(m, n, k, dtype, b_transposed)

        def compute_into(out, a=a, b=b):
            assert kernel(a, b, out=out) is out

        if gemm_of(kernel).needs.aligned_output and n % 4:
            with pytest.raises(ValueError, match="N to be a multiple of"):
                assert_exact_and_contained(compute_into, a, b, out_dtype)
        else:
            assert_exact_and_contained(compute_into, a, b, out_dtype)


@pytest.mark.parametrize(
    "kernel",
    [kernel for kernel in TWINS if gemm_of(kernel).needs.takes_transposed_a],
    ids=lambda k: f"{k.stage}-{k.backend}",
)
def test_takes_a_transposed_a_if_it_says_so(kernel):
    dtype = supported_dtype(gemm_of(kernel))
    for shape in [(129, 264, 65), (2320, 4112, 1040)]:
        a, b = framed_inputs(*shape, dtype, b_transposed=False, a_transposed=True)
        assert_exact(kernel(a, b), a, b)


@every_twin
def test_repeats_bit_for_bit_on_a_side_stream(kernel):
    dtype = supported_dtype(gemm_of(kernel))
    with torch.cuda.stream(torch.cuda.Stream()):
        a, b = (torch.randn(s, device="cuda", dtype=dtype) for s in ((256, 16384), (16384, 256)))
        first, *rest = (kernel(a, b) for _ in range(200))
        ProductChecker(a, b, dtype).compare(first)
        assert all(torch.equal(first, again) for again in rest)


@every_twin
def test_reads_rows_past_32_bit_offsets(kernel):
    dtype = supported_dtype(gemm_of(kernel))
    require_memory(10)
    a = torch.empty_strided((3, 64), (2**30, 1), dtype=dtype, device="cuda")
    a.copy_(integers(3, 64))
    b = integers(64, 64, dtype=dtype)
    assert_exact(kernel(a, b), a, b)
    del a
    torch.cuda.empty_cache()


@every_twin
def test_writes_rows_past_32_bit_offsets(kernel):
    dtype = supported_dtype(gemm_of(kernel))
    require_memory(14)  # split-K's fp32 sums come on top of the result
    a, b = integers(32769, 16, dtype=dtype), integers(16, 65536, dtype=dtype)
    last_rows = kernel(a, b)[-130:].clone()
    torch.cuda.empty_cache()
    assert_exact(last_rows, a[-130:], b)


@every_twin
def test_refuses_with_the_reason_that_why_not_gives(kernel):
    dtype = supported_dtype(gemm_of(kernel))
    other = torch.float32 if dtype != torch.float32 else torch.float16
    x = integers(64, 64, dtype=dtype)
    refused = {
        "inputs": (x.to(other), x.to(other)),
        "row-major": (x[:, ::2], x[:32]),
        "K differs": (x, x[1:]),
        "no autograd": (x, x.clone().requires_grad_()),
    }
    if gemm_of(kernel).needs.aligned_inputs:
        odd = integers(64, 511, dtype=dtype)
        refused["aligned to 16 bytes"] = (odd, odd.T.contiguous())
    for rule, inputs in refused.items():
        with pytest.raises(ValueError, match=rule) as error:
            kernel(*inputs)
        assert kernel.why_not(*inputs) == str(error.value)


@pytest.mark.parametrize("backend", ["cuda", "triton"])
def test_multistage_takes_any_depth_that_fits(backend):
    gemm = getattr(STAGES["multistage"], backend)
    a, b = framed_inputs(300, 520, 1008, supported_dtype(gemm), b_transposed=False)
    for stages in range(2, 7):
        assert_exact(
            StandaloneMatmul(gemm, bm=128, bn=128, bk=32, warps=4, stages=stages)(a, b), a, b
        )
    with pytest.raises(ValueError, match="shared memory for 50 stages"):
        StandaloneMatmul(gemm, stages=50)(a, b)


@pytest.mark.parametrize(
    "kernel",
    [kernel for kernel in TWINS if not gemm_of(kernel).needs.aligned_inputs],
    ids=lambda k: f"{k.stage}-{k.backend}",
)
def test_takes_misaligned_rows_unless_it_says_otherwise(kernel):
    dtype = supported_dtype(gemm_of(kernel))
    a = integers(1537 * 67 + 1, dtype=dtype)[1:].view(1537, 67)
    b = integers(67, 2057, dtype=dtype)
    assert_exact(kernel(a, b), a, b)


@pytest.mark.parametrize("backend", ["cuda", "triton"])
def test_stream_k_does_not_deadlock_when_streams_compete_for_the_sms(backend):
    gemm = getattr(STAGES["stream_k"], backend)
    a, b = framed_inputs(2320, 4112, 2064, supported_dtype(gemm), b_transposed=True)
    streams, results = [torch.cuda.Stream() for _ in range(4)], []
    torch.cuda.synchronize()
    for stream in streams * 10:
        with torch.cuda.stream(stream):
            results.append(StandaloneMatmul(gemm)(a, b))
    torch.cuda.synchronize()
    assert_exact(results[0], a, b)
    assert all(torch.equal(results[0], result) for result in results)


@pytest.mark.parametrize("bn", [64, 128])
@pytest.mark.parametrize("b_transposed", [False, True])
def test_persistent_cuda_kernel_takes_narrower_tiles(bn, b_transposed):
    gemm = STAGES["persistent"].cuda
    a, b = framed_inputs(2320, 4112, 336, supported_dtype(gemm), b_transposed)
    assert_exact(StandaloneMatmul(gemm, bn=bn, stages=5)(a, b), a, b)


@pytest.mark.parametrize("backend", ["cuda", "triton"])
@pytest.mark.parametrize("name", ["fitted_tiles", "deferred_epilogue"])
@pytest.mark.parametrize(("bm", "k"), [(16, 200), (48, 64), (64, 136), (144, 200), (256, 64)])
def test_a_swapped_lesson_takes_any_height_over_several_waves(name, backend, bm, k):
    if backend == "triton":
        bm = 1 << (bm.bit_length() - 1)
    gemm = getattr(STAGES[name], backend)
    a, b = framed_inputs(2321, 4111, k, supported_dtype(gemm), b_transposed=True)
    matmul = StandaloneMatmul(gemm, bm=bm, stages=4)
    assert_exact_and_contained(lambda out: matmul(a, b, out=out), a, b, a.dtype)


@pytest.mark.parametrize("backend", ["cuda", "triton"])
@pytest.mark.parametrize("name", ["dependent_launch", "cluster_split_k"])
def test_a_lesson_with_pdl_waits_for_the_kernel_before(name, backend):
    gemm = getattr(STAGES[name], backend)
    matmul, dtype = StandaloneMatmul(gemm), supported_dtype(gemm)
    expected, order = integers(64, 1024, dtype=dtype), torch.randperm(1024, device="cuda")
    permutation = torch.eye(1024, dtype=dtype, device="cuda")[:, order]
    x, y, graph = expected.clone(), torch.empty_like(expected), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(20):
            matmul(matmul(x, permutation, out=y), permutation, out=x)
    graph.replay()
    for _ in range(40):
        expected = expected[:, order]
    assert torch.equal(x, expected)

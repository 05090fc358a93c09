"""`grouped_matmul`, against a loop over the groups."""

import pytest
import torch

from tests.operands import assert_near, exact_grouped, kernels_in, offsets_of

SIZES = [[5, 0, 130, 0], [0, 0, 0], [1], [300, 1, 64, 257], [3] * 70]


def operands(api, rows, groups, n=72, k=136, dtype=torch.bfloat16, k_major=True):
    b = api.integers(groups, n, k, dtype=dtype).mT
    a = api.integers(rows, k, dtype=dtype)
    return a.requires_grad_(), (b if k_major else b.contiguous()).requires_grad_()


def assert_exact_with_gradients(api, a, b, offsets):
    # The allocator hands this memory out again.
    torch.full((1 << 20,), torch.nan, device=api.device)
    result, expected = api.grouped_matmul(a, b, offsets), exact_grouped(a, b, offsets)
    assert torch.equal(result, expected.to(a.dtype))
    grad = api.integers(*result.shape, dtype=a.dtype)
    actual = torch.autograd.grad(result, (a, b), grad)
    for each, wanted in zip(actual, torch.autograd.grad(expected, (a, b), grad), strict=True):
        assert torch.equal(each, wanted)
    return actual


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("k_major", [True, False])
@pytest.mark.parametrize("sizes", SIZES, ids=lambda sizes: str(sizes[:4]))
def test_any_sizes_with_rows_past_the_last_offset(api, sizes, k_major, dtype):
    a, b = operands(api, sum(sizes) + 37, len(sizes), dtype=dtype, k_major=k_major)
    _, of_b = assert_exact_with_gradients(api, a, b, offsets_of(sizes, api.device))
    assert of_b.stride()[1:] == b.stride()[1:]


@pytest.mark.parametrize(("n", "k"), [(1, 1), (33, 17), (8, 1), (1, 8)])
def test_any_widths(api, n, k):
    a, b = operands(api, 100, 3, n, k)
    assert_exact_with_gradients(api, a, b, offsets_of([9, 50, 41], api.device))


def test_any_strides(api):
    a, b = api.integers(64, 100).T.requires_grad_(), api.integers(1, 64, 48).expand(3, -1, -1)
    offsets = offsets_of([9, 0, 50, 0, 41, 0], api.device)[::2]
    result = api.grouped_matmul(a, b[:, :, ::2], offsets)
    assert torch.equal(result, exact_grouped(a, b[:, :, ::2], offsets).bfloat16())
    (of_a,) = torch.autograd.grad(result.sum(), a)
    assert torch.equal(of_a, b[0, :, ::2].sum(1).expand(100, -1))


@pytest.mark.parametrize("ends", [[90, 20, 100], [-5, 40, 2**31 - 1], [500, -(2**31), 7]], ids=str)
def test_offsets_that_decrease_or_exceed_the_rows_are_clamped(api, ends):
    offsets = torch.tensor(ends, dtype=torch.int32, device=api.device)
    assert_exact_with_gradients(api, *operands(api, 100, 3), offsets)


def test_nan_stays_in_its_group(api):
    a, b = (x.detach() for x in operands(api, 100, 3))
    a[10:20], a[90:] = torch.nan, torch.nan
    result = api.grouped_matmul(a, b.requires_grad_(), offsets_of([10, 10, 70], api.device))
    (of_b,) = torch.autograd.grad(result, b, result.detach().where(a[:, :1].isfinite(), torch.nan))
    assert result.isnan().any(1).nonzero().flatten().tolist() == list(range(10, 20))
    assert of_b.isnan().flatten(1).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize(("rows", "groups", "k"), [(0, 2, 8), (8, 0, 8), (8, 2, 0)])
def test_empty_operands(api, rows, groups, k):
    a, b = operands(api, rows, groups, k=k)
    result = api.grouped_matmul(a, b, offsets_of([rows // 2] * groups, api.device))
    assert result.shape == (rows, 72)
    for x in (result, *torch.autograd.grad(result.sum(), (a, b))):
        assert not x.any()


def test_second_derivatives_and_forward_mode(api):
    a, b = (api.normal(*s, dtype=torch.float32) for s in ((30, 16), (3, 16, 8)))
    offsets = offsets_of([9, 0, 15], api.device)

    def results(grouped):
        def loss(a, b):
            return grouped(a, b, offsets).square().sum()

        yield torch.func.jvp(lambda a, b: grouped(a, b, offsets), (a, b), (a.flip(0), b.flip(0)))[1]
        yield from torch.func.grad(lambda *x: torch.func.grad(loss, 1)(*x).square().sum(), (0, 1))(
            a, b
        )

    for pair in zip(results(api.grouped_matmul), results(exact_grouped), strict=True):
        assert_near(*pair)


def test_compiles_with_dynamic_shapes_and_under_autocast(api):
    torch.compiler.reset()
    backend = "inductor" if api.device == "cuda" else "aot_eager"
    compiled = torch.compile(api.grouped_matmul, backend=backend, fullgraph=True, dynamic=True)
    for rows in (64, 65):
        a, b = operands(api, rows, 3, dtype=torch.float32)
        offsets = offsets_of([9, 0, 50], api.device)
        with api.autocast():
            results = compiled(a, b, offsets), api.grouped_matmul(a, b, offsets)
        assert results[0].dtype == torch.bfloat16
        assert torch.equal(*results)
        for pair in zip(*(torch.autograd.grad(y.sum(), (a, b)) for y in results), strict=True):
            assert torch.equal(*pair)
    torch.library.opcheck(api.internals.grouped_matmul_op.operator, (a, b, offsets))


def test_a_graph_follows_new_offsets_and_repeats_bit_for_bit(gpu_api):
    a, b, offsets = gpu_api.normal(700, 264), gpu_api.normal(4, 264, 200), offsets_of([175] * 4)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = gpu_api.grouped_matmul(a, b, offsets)
    for sizes in ([0, 690, 0, 3], [300, 1, 2, 397]):
        offsets.copy_(offsets_of(sizes))
        graph.replay()
        assert_near(result, exact_grouped(a, b, offsets))
        assert all(torch.equal(result, gpu_api.grouped_matmul(a, b, offsets)) for _ in range(20))
    assert len(kernels_in(lambda: gpu_api.grouped_matmul(a, b, offsets))) == 1

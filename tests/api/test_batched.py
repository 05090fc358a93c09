"""`matmul` on batches and vectors, against `torch.matmul`."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.operands import DTYPES, assert_exact, assert_near, kernels_in

SHAPES = [
    ((72,), (72,)),
    ((40, 72), (72,)),
    ((3, 40, 72), (72,)),
    ((72,), (2, 3, 72, 24)),
    ((40, 72), (3, 72, 24)),
    ((3, 40, 72), (3, 72, 24)),
    ((3, 40, 72), (1, 72, 24)),
    ((2, 1, 40, 72), (3, 72, 24)),
    ((5, 1, 7), (5, 7, 1)),
    ((4, 33, 17), (4, 17, 9)),
    ((2, 1, 2, 1, 8, 16), (3, 1, 2, 16, 8)),
    ((0, 40, 72), (1, 72, 24)),
    ((3, 40, 0), (3, 0, 24)),
]
IN_PLACE = {
    "heads": lambda x: (x(2, 80, 4, 64).transpose(1, 2), x(2, 80, 4, 64).permute(0, 2, 3, 1)),
    "shared keys": lambda x: (
        x(2, 80, 3, 2, 64).permute(0, 2, 3, 1, 4),
        x(2, 80, 3, 1, 64).permute(0, 2, 3, 4, 1),
    ),
    "heads and one weight": lambda x: (x(2, 80, 4, 64).transpose(1, 2), x(64, 72)),
    "expanded": lambda x: (x(80, 64).expand(5, -1, -1), x(5, 72, 64).mT),
    "overlapping": lambda x: (x(100, 64).unfold(0, 80, 4).mT, x(6, 64, 72)),
}


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_results_and_gradients_are_torchs(api, shapes):
    a, b = (api.integers(*shape, dtype=torch.half).requires_grad_() for shape in shapes)
    result, expected = api.matmul(a, b), a.double() @ b.double()
    assert_exact(result, a, b)
    assert result.is_contiguous()
    grad = api.integers(*(result.shape or (1,)), dtype=torch.half).view(result.shape)
    gradients = (torch.autograd.grad(y, (a, b), grad.to(y.dtype)) for y in (result, expected))
    for actual, wanted in zip(*gradients, strict=True):
        assert torch.equal(actual, wanted)
    with torch.no_grad():
        out = torch.full_like(result, torch.nan, dtype=torch.float32)
        assert api.matmul(a, b, out=out) is out
        assert_exact(out, a, b)
    assert bool(api.explain(a, b).stage) == (a.numel() > 0)


@pytest.mark.parametrize("name", IN_PLACE)
def test_views_are_read_in_place(api, name):
    a, b = IN_PLACE[name](api.integers)
    assert api.explain(a, b).copies == ()
    assert_exact(api.matmul(a, b), a, b)
    if api.device == "cuda":
        assert len(kernels_in(lambda: api.matmul(a, b))) == 1


def test_more_dimensions_than_a_kernel_takes_are_copied(api):
    a, b = api.integers(2, 1, 2, 1, 8, 16), api.integers(3, 1, 2, 16, 8)
    assert api.explain(a, b).copies == ("a", "b")


@pytest.mark.parametrize("dtype", DTYPES[::2], ids=str)
def test_a_batch_of_more_than_65535(api, dtype):
    a, b = api.integers(70000, 2, 8, dtype=dtype), api.integers(70000, 8, 8, dtype=dtype)
    assert_exact(api.matmul(a, b), a, b)


@pytest.mark.parametrize("precision", ["ieee", "tf32", "split"])
def test_a_batch_is_rounded_to_tf32_only_on_request(gpu_api, precision):
    eye = torch.eye(512, device="cuda").repeat(2, 1, 1)
    result = gpu_api.matmul(eye, torch.full_like(eye, 2049.5), precision=precision)
    assert (result == (2050 if precision == "tf32" else 2049.5)).all()


def test_derivatives_of_higher_order_and_transforms(api):
    a, b = (api.normal(*s, dtype=torch.float32) for s in ((2, 3, 8, 16), (3, 16, 4)))

    def results(matmul):
        def loss(a, b):
            return matmul(a, b).square().sum()

        yield torch.func.jvp(matmul, (a, b), (a.flip(0), b.flip(0)))[1]
        yield torch.func.grad(lambda b: torch.func.grad(loss)(a, b).square().sum())(b)
        yield torch.func.vmap(matmul, (0, None))(a, b)
        yield torch.func.vmap(matmul, (1, 0))(a, b)
        yield torch.func.vmap(matmul, (0, 0))(a[0, :, 0], b)
        yield torch.func.vmap(torch.func.grad(loss, 1), (0, None))(a, b[0])

    for actual, expected in zip(results(api.matmul), results(torch.matmul), strict=True):
        assert_near(actual, expected)


def test_compiles_with_dynamic_shapes_and_under_autocast(api):
    torch.compiler.reset()
    backend = "inductor" if api.device == "cuda" else "aot_eager"

    def attend(q, k):
        return api.matmul(q.transpose(1, 2), k.permute(0, 2, 3, 1))

    compiled = torch.compile(attend, backend=backend, fullgraph=True, dynamic=True)
    for tokens in (64, 65):
        q, k = (api.integers(2, tokens, 3, 16, dtype=torch.float32).requires_grad_() for _ in "qk")
        with api.autocast():
            results = compiled(q, k), attend(q, k)
        assert results[0].dtype == torch.bfloat16
        assert torch.equal(*results)
        for pair in zip(*(torch.autograd.grad(y.sum(), (q, k)) for y in results), strict=True):
            assert torch.equal(*pair)


def test_the_operator_passes_opcheck_and_counts_its_flops(api):
    a, b = api.normal(2, 1, 8, 16, grad=True), api.normal(3, 16, 24, grad=True)
    torch.library.opcheck(api.internals.matmul_op.operator, (a, b, None, "ieee"))
    with FlopCounterMode(display=False) as counter:
        api.matmul(a, b)
    assert counter.get_total_flops() == 2 * 6 * 8 * 16 * 24

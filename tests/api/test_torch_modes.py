"""Autocast, `torch.compile`, export, vmap and pickling."""

import copy
import pickle

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional

from tests.operands import assert_exact, assert_near, kernels_in


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def compiler_for(api):
    return CompileCounterWithBackend("inductor" if api.device == "cuda" else "aot_eager")


def test_autocast_follows_the_dtype_of_each_region(gpu_api):
    leaves = [
        gpu_api.normal(*s, dtype=torch.float32, grad=True) for s in ((64, 64), (48, 64), (48,))
    ]
    compiled = torch.compile(gpu_api.linear, fullgraph=True)
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cuda", dtype):
            theirs, ours = functional.linear(*leaves), [gpu_api.linear(*leaves), compiled(*leaves)]
            assert gpu_api.matmul(leaves[0], leaves[0].half()).dtype == dtype
            assert gpu_api.transpose(leaves[0]).dtype == torch.float32
        expected = torch.autograd.grad(theirs.float().square().sum(), leaves)
        for result in ours:
            assert result.dtype == dtype
            assert_near(result, theirs)
            actual = torch.autograd.grad(result.float().square().sum(), leaves)
            for gradient, wanted in zip(actual, expected, strict=True):
                assert gradient.dtype == torch.float32
                assert_near(gradient.to(dtype), wanted)


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("residual_dtype", [torch.float32, torch.bfloat16], ids=str)
def test_autocast_with_a_gate_and_a_residual(api, residual_dtype, compiles):
    def ours(x, gate, up, down, bias):
        hidden = api.gated_linear(x, gate, up)
        return api.linear(hidden, down, bias, residual=x.to(residual_dtype))

    def theirs(x, gate, up, down, bias):
        hidden = functional.silu(functional.linear(x, gate)) * functional.linear(x, up)
        return functional.linear(hidden, down, bias) + x.to(residual_dtype)

    shapes = (2, 40, 64), (50, 64), (50, 64), (64, 50), (64,)
    leaves = [(api.normal(*s, dtype=torch.float32) / 8).requires_grad_() for s in shapes]
    model = torch.compile(ours, backend=compiler_for(api), fullgraph=True) if compiles else ours
    with api.autocast():
        results = model(*leaves), theirs(*leaves)
    assert results[0].dtype == results[1].dtype == residual_dtype
    assert_near(results[0].bfloat16(), results[1])
    gradients = (torch.autograd.grad(y.float().square().sum(), leaves) for y in results)
    for actual, expected in zip(*gradients, strict=True):
        assert actual.dtype == torch.float32
        assert_near(actual.bfloat16(), expected)


def test_under_autocast_a_weights_gradient_is_not_rounded_and_has_a_derivative(api):
    x, weight = (
        api.integers(*s, dtype=torch.float32).requires_grad_() for s in ((900, 64), (8, 64))
    )
    grad = api.integers(900, 8) * 7 + 1
    with api.autocast():
        y = api.linear(x, weight)
    assert torch.equal(torch.autograd.grad(y, weight, grad, True)[0], grad.float().T @ x)
    (of_x,) = torch.autograd.grad(y, x, grad, create_graph=True)
    assert_near(torch.autograd.grad(of_x.sum(), weight)[0].bfloat16(), grad.float().T @ (x * 0 + 1))


def test_autocast_casts_a_weight_once_in_a_region(gpu_api):
    x, weight = gpu_api.normal(64, 64), gpu_api.normal(64, 64, dtype=torch.float32, grad=True)

    def region(calls):
        with torch.autocast("cuda", torch.bfloat16):
            return [gpu_api.linear(x, weight, weight[0]) for _ in range(calls)][-1]

    assert sum(not name.startswith("gemm_") for name in kernels_in(lambda: region(3))) == 1
    weight.data.zero_()
    assert not region(1).any()


@pytest.mark.parametrize("n", [64, 50, 257])
def test_a_compiled_backward_pass_matches_eager(api, n):
    def model(x, weight, bias):
        return api.linear(api.linear(x, weight, bias, activation="gelu_tanh"), weight.T).sin()

    inputs = [(api.normal(*s) / 4).requires_grad_() for s in ((3, 100, 77), (n, 77), (n,))]
    compiled = torch.compile(model, backend=compiler_for(api), fullgraph=True)
    gradients = (torch.autograd.grad(f(*inputs).sum(), inputs) for f in (compiled, model))
    for actual, expected in zip(*gradients, strict=True):
        assert_near(actual, expected)


@pytest.mark.parametrize(("trains", "columns"), [(True, 320), (False, 257)])
def test_compiled_training_aligns_a_ragged_result_where_nobody_sees(api, trains, columns):
    def backend(graph, _):
        products = (x for x in graph.graph.nodes if "linear" in str(x.target))
        widths.extend(x.meta["example_value"].shape[-1] for x in products)
        return graph

    x, weight, bias, widths = api.integers(9, 64), api.integers(257, 64), api.integers(257), []
    with torch.set_grad_enabled(trains):
        result = torch.compile(api.linear, backend=backend, fullgraph=True)(x, weight, bias)
    assert widths == [columns]
    assert result.is_contiguous()
    assert torch.equal(result, api.linear(x, weight, bias))


def test_compiled_autograd(api):
    inputs = [api.integers(*shape).requires_grad_() for shape in ((40, 64), (48, 64), (48,))]
    expected = torch.autograd.grad(api.linear(*inputs, activation="relu").sum(), inputs)
    loss = api.linear(*inputs, activation="relu").sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="aot_eager")()
    assert all(torch.equal(x.grad, wanted) for x, wanted in zip(inputs, expected, strict=True))


def test_a_training_step_can_be_captured_the_first_time(gpu_api):
    def step():
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            y = gpu_api.linear(gpu_api.gated_linear(x, w, w * 2), w.T, w[0], residual=x)
        return torch.autograd.grad(y.sum(), w)[0]

    x, w = gpu_api.normal(1111, 136), gpu_api.normal(392, 136, dtype=torch.float32, grad=True)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = step()
    x.normal_()
    graph.replay()
    assert torch.equal(captured, step())


def test_compiles_once_for_all_sizes_and_matches_eager(api):
    def model(x, weight, bias):
        hidden = api.linear((x * 2).T, weight, bias, activation="gelu")
        return api.transpose(api.linear(api.matmul(hidden, weight), weight, activation="relu"))

    compiler = compiler_for(api)
    compiled = torch.compile(model, backend=compiler, fullgraph=True, dynamic=True)
    for m in (64, 65):
        inputs = [api.normal(*shape, grad=True) for shape in ((72, m), (48, 72), (48,))]
        results = compiled(*inputs), model(*inputs)
        assert torch.equal(*results)
        gradients = (torch.autograd.grad(result.sum(), inputs) for result in results)
        for actual, expected in zip(*gradients, strict=True):
            assert_near(actual, expected)
    assert compiler.frame_count == 1


def test_out_and_out_dtype_compile(api):
    @torch.compile(backend=compiler_for(api), fullgraph=True, dynamic=True)
    def into(a, b, out, turned):
        api.transpose(api.matmul(a, b, out=out), out=turned)
        return api.matmul(a, b, out_dtype=torch.float32)

    a, b = api.integers(65, 72), api.integers(72, 48)
    out, turned = a.new_empty(65, 48), a.new_empty(48, 65)
    for result in (into(a, b, out, turned), out, turned.T):
        assert_exact(result, a, b)


def test_the_operators_pass_opcheck(api):
    ops = api.internals
    x, weight, bias = (api.normal(*shape, grad=True) for shape in ((2, 9, 72), (48, 72), (48,)))
    grad, dtypes = api.normal(2, 9, 48), (x.dtype, torch.float32, x.dtype, None)
    saved = x.detach(), weight.detach(), weight.detach(), grad * 2, grad * 3
    for operator, arguments in [
        (ops.matmul_op.operator, (x, weight.detach().T.requires_grad_(), torch.float32, "ieee")),
        (ops.linear_op.operator, (x, weight, bias, "silu", True)),
        (ops.linear_op.operator, (x, weight, None, "relu", False)),
        (ops.linear_op.operator, (x, weight, bias, "relu", True, bias.detach() * 2, "ieee")),
        (ops.gated_linear_op.operator, (x, weight, weight, "silu", True, "ieee", None, None)),
        (ops.linear_result_op.operator, (x, weight, bias, None, None, "ieee", None)),
        (ops.gradients_op.operator, (grad, *saved, "ieee", "silu", True, *dtypes, True, False)),
        (ops.transpose_op.operator, (weight,)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_exports_and_maps(api):
    class Layer(torch.nn.Module):
        def forward(self, x, weight):
            return api.linear(x, weight)

    x, weight = api.integers(3, 64, 72), api.integers(48, 72)
    rows = [{0: torch.export.Dim("rows")}, None]
    exported = torch.export.export(Layer(), (x[0, :9], weight), dynamic_shapes=rows)
    assert_exact(exported.module()(x[1], weight), x[1], weight.T)
    assert_exact(torch.vmap(api.matmul, (0, None))(x, weight.T), x, weight.T)


def test_a_model_that_holds_a_function_can_be_copied_and_pickled(api):
    assert copy.deepcopy(api.linear) == pickle.loads(pickle.dumps(api.linear)) == api.linear

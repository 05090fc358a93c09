"""Autocast, `torch.compile`, export, vmap and pickling."""

import copy
import pickle

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional

from tests.operands import assert_exact, assert_near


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
    for operator, arguments in [
        (ops.matmul_op.operator, (x, weight.detach().T.requires_grad_(), torch.float32, "ieee")),
        (ops.linear_op.operator, (x, weight, bias, "silu", True)),
        (ops.linear_op.operator, (x, weight, None, "relu", False)),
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

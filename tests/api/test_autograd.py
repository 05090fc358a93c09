"""Gradients, against torch's in fp64."""

import functools
import re

import pytest
import torch
from torch.autograd import forward_ad

from tests.api.recorder import Recorder
from tests.operands import ACTIVATIONS, assert_near, exact_gated, exact_linear, kernels_in


def gradients(function, inputs, order):
    """Of a fixed weighted sum of the result. The second order is of the first's squares."""
    result = function(*inputs)
    weights = torch.arange(result.numel(), device=result.device).remainder(7).view(result.shape) - 3
    loss = (result * weights).sum()
    if order == 2:
        loss = sum(g.square().sum() for g in torch.autograd.grad(loss, inputs, create_graph=True))
    return torch.autograd.grad(loss, inputs, allow_unused=True, materialize_grads=True)


def assert_same_gradients(ours, exact, inputs, order=1):
    expected = gradients(exact, [x.detach().double().requires_grad_() for x in inputs], order)
    for x, actual, wanted in zip(inputs, gradients(ours, inputs, order), expected, strict=True):
        assert actual.dtype == x.dtype
        assert_near(actual, wanted)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("a_shape", [(2, 33, 72), (72,), (0, 72)], ids=str)
@pytest.mark.parametrize("b_transposed", [False, True])
def test_matmul(api, dtype, a_shape, b_transposed):
    a, b = api.normal(*a_shape, dtype=dtype, grad=True), api.normal(72, 50, dtype=dtype)
    b = (b.T.contiguous().T if b_transposed else b).requires_grad_()
    assert_same_gradients(api.matmul, torch.matmul, [a, b])
    assert gradients(api.matmul, [a, b], 1)[1].stride() == b.stride()


def test_matmul_with_an_fp32_result(api):
    inputs = [api.normal(64, 64, dtype=torch.float16, grad=True) for _ in range(2)]
    assert_same_gradients(lambda *x: api.matmul(*x, out_dtype=torch.float32), torch.mm, inputs)


@pytest.mark.parametrize(("dtype", "order"), [(torch.bfloat16, 1), (torch.float32, 2)], ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear(api, activation, dtype, order):
    x, weight = api.normal(2, 32, 64, dtype=dtype), api.normal(48, 64, dtype=dtype) / 8
    inputs = [t.requires_grad_() for t in (x, weight, api.normal(48, dtype=dtype))]
    assert_same_gradients(
        lambda *x: api.linear(*x, activation=activation),
        lambda *x: exact_linear(*x, activation),
        inputs,
        order,
    )


@pytest.mark.parametrize(("dtype", "order"), [(torch.bfloat16, 1), (torch.float32, 2)], ids=str)
@pytest.mark.parametrize("activation", [None, "relu", "gelu"])
@pytest.mark.parametrize("shape", [(2, 32, 48), (32, 1)], ids=str)
def test_residual(api, shape, activation, dtype, order):
    shapes = (2, 32, 64), (48, 64), (48,), shape
    assert_same_gradients(
        lambda x, w, bias, r: api.linear(x, w, bias, activation=activation, residual=r),
        lambda x, w, bias, r: exact_linear(x, w, bias, activation) + r,
        [(api.integers(*s, dtype=dtype) / 4).requires_grad_() for s in shapes],
        order,
    )


@pytest.mark.parametrize(("dtype", "order"), [(torch.bfloat16, 1), (torch.float32, 2)], ids=str)
@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
@pytest.mark.parametrize(("m", "n"), [(300, 128), (33, 50), (0, 48)])
def test_gated_linear(api, m, n, activation, dtype, order):
    shapes = (2, m, 64), (n, 64), (n, 64)
    assert_same_gradients(
        lambda *x: api.gated_linear(*x, activation=activation),
        lambda *x: exact_gated(*x, activation),
        [(api.integers(*s, dtype=dtype) / 4).requires_grad_() for s in shapes],
        order,
    )


@pytest.mark.parametrize("trained", range(3))
def test_gated_linear_with_one_trained_operand(api, trained):
    inputs = [api.integers(*shape) / 4 for shape in ((40, 64), (48, 64), (48, 64))]

    def of(function):
        return lambda x: function(*inputs[:trained], x, *inputs[trained + 1 :])

    operand = inputs[trained].clone().requires_grad_()
    assert_same_gradients(of(api.gated_linear), of(exact_gated), [operand])


GRADIENTS = {
    "ragged": lambda x: x(1100, 257),
    "off a line": lambda x: x(1100, 264),
    "offset": lambda x: x(1100, 272)[:, 1:257],
    "transposed": lambda x: x(257, 1100).T,
    "one number": lambda x: x(1, 1).expand(1100, 257),
    "strided": lambda x: x(1100, 512)[:, ::2],
    "permuted": lambda x: x(11, 100, 256).transpose(0, 1),
    "one row": lambda x: x(257),
    "one column": lambda x: x(1100, 1),
}


@pytest.mark.parametrize("dtype", [torch.half, torch.float32], ids=str)
@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("layout", GRADIENTS)
def test_gradients_of_any_strides_give_exact_ones(api, layout, activation, dtype):
    grad = GRADIENTS[layout](functools.partial(api.integers, dtype=dtype))
    *rows, n = grad.shape
    x, stored, bias = (api.integers(*s, dtype=dtype) for s in ((*rows, 72), (72, n), (n,)))
    for weight in (stored.T, stored.T.contiguous()):
        inputs = [each.requires_grad_() for each in (x, weight, bias)]
        ours = torch.autograd.grad(api.linear(*inputs, activation=activation), inputs, grad)
        exact = torch.autograd.grad(exact_linear(*inputs, activation), inputs, grad.double())
        assert all(map(torch.equal, ours, exact))
        assert n == 1 or ours[1].stride() == weight.stride()


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_derivatives_follow_torch_over_the_whole_range(api, activation):
    large = torch.tensor([13, 40, 60000, 1e18])
    bias = torch.cat([large, -large, torch.linspace(-20, 20, 4088)]).to(api.device).requires_grad_()
    x, weight = bias.new_zeros(1, 16), bias.new_zeros(len(bias), 16)
    (slope,) = torch.autograd.grad(api.linear(x, weight, bias, activation=activation).sum(), bias)
    (exact,) = torch.autograd.grad(ACTIVATIONS[activation](bias.double()).sum(), bias)
    torch.testing.assert_close(slope, exact, rtol=1e-5, atol=5e-6)


@pytest.mark.parametrize(("n", "activation", "pads"), [(2048, "gelu", 0), (5001, None, 1)])
def test_backward_runs_only_our_kernels_and_copies_a_ragged_gradient_once(
    gpu_api, n, activation, pads
):
    inputs = [gpu_api.normal(*shape, grad=True) for shape in ((2048, 512), (n, 512), (n,))]
    y = gpu_api.linear(*inputs, activation=activation)
    grad = torch.ones_like(y)
    names = kernels_in(lambda: torch.autograd.grad(y, inputs, grad, retain_graph=True))
    assert all(x.startswith(("gemm_", "add_partials", "epilogue_gradient", "pad")) for x in names)
    assert names.count("pad") == pads


def test_the_result_may_be_changed_in_place(api):
    inputs = [api.integers(*shape).requires_grad_() for shape in ((2, 9, 8), (8, 8))]
    assert_same_gradients(
        lambda *x: api.linear(*x).relu_(), lambda *x: exact_linear(*x, None, "relu"), inputs
    )


def test_a_bias_of_one_number(api):
    for shape in ((), (1,)):
        inputs = [api.normal(*s, dtype=torch.float32, grad=True) for s in ((9, 8), (8, 8), shape)]
        assert_same_gradients(api.linear, exact_linear, inputs)


def test_transpose(api):
    assert_same_gradients(api.transpose, torch.t, [api.normal(33, 65, grad=True)])


def test_a_gradient_of_zeros_that_has_no_memory(api):
    x = api.normal(64, 64, grad=True)
    api.matmul(x, x).sgn().sum().backward()
    assert not x.grad.any()
    assert not api.matmul(
        x.detach(), torch._efficientzerotensor(x.shape, dtype=x.dtype, device=x.device)
    ).any()


def test_a_frozen_weight_keeps_no_input_alive(api):
    x, weight, saved = api.normal(32, 64, grad=True), api.normal(48, 64), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        result = api.linear(x, weight)
    assert [t.shape for t in saved if t.numel()] == [weight.shape]
    result.sum().backward()
    assert_near(x.grad, weight.double().sum(0).expand(32, 64))


def test_torch_multiplies_nothing(api):
    x, weight, bias = (api.normal(*shape, grad=True) for shape in ((32, 64), (64, 64), (64,)))
    with Recorder() as recorder:
        api.matmul(api.linear(x, weight, bias, activation="gelu"), weight).sum().backward()
    products = {x for x in recorder.full_names if re.search("::.*(mm|matmul|linear|gradients)", x)}
    ours = api.internals.matmul_op, api.internals.linear_op, api.internals.gradients_op
    assert products == {operation.operator.name() for operation in ours}


def test_overwriting_a_saved_tensor_through_out_is_noticed(api):
    x, saved = api.normal(64, 64, grad=True), api.normal(64, 64)
    for write in (lambda y: api.matmul(y, y, out=saved), lambda y: api.transpose(y, out=saved)):
        loss = (x * saved).sum()
        write(x.detach())
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_derivative_is_never_dropped_in_silence(api):
    x, out = api.integers(64, 64).requires_grad_(), api.normal(64, 64)
    with pytest.raises(ValueError, match="out= has no autograd"):
        api.matmul(x, x, out=out)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        api.internals.linear_op.operator(forward_ad.make_dual(out, out), out, None, None, False)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert torch.equal(api.matmul(x, x, out=torch.empty_like(out)), x @ x)

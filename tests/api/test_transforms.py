"""`torch.func`, batched gradients, tracers, counters and checkpointing, against torch's layers."""

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.utils import checkpoint
from torch.utils.flop_counter import FlopCounterMode

from tests.operands import assert_near


def models(api):
    """Of every function, and the same of torch's."""

    def ours(x, w, bias):
        y = api.linear(x, w, bias, activation="gelu", residual=x)
        return api.matmul(api.gated_linear(y, w, api.transpose(w)), w)

    def theirs(x, w, bias):
        y = functional.gelu(functional.linear(x, w, bias)) + x
        return (functional.silu(y @ w.T) * (y @ w)) @ w

    return ours, theirs


def inputs_on(api, grad=False):
    shapes = (3, 8), (8, 8), (8,)
    return tuple((api.normal(*s, dtype=torch.float32) / 2).requires_grad_(grad) for s in shapes)


def loss_of(model):
    return lambda *inputs: model(*inputs).square().sum()


def stacked(*inputs):
    return [torch.stack([x, x.flip(0)]) for x in inputs]


def with_duals(model, inputs):
    """Forward mode over reverse mode, without `torch.func`."""
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(x.clone().requires_grad_(), x.cos()) for x in inputs]
        gradients = torch.autograd.grad(loss_of(model)(*duals), duals, create_graph=True)
        return [forward_ad.unpack_dual(x).tangent for x in gradients]


def with_batched_gradients(model, inputs):
    y = model(*(x.requires_grad_() for x in inputs))
    return torch.autograd.grad(y, inputs, stacked(y.detach())[0], is_grads_batched=True)


def checkpointed(**options):
    def run(model, inputs):
        inputs = [x.detach().requires_grad_() for x in inputs]
        checkpoint.checkpoint(model, *inputs, **options).square().sum().backward()
        return [x.grad for x in inputs]

    return run


def selectively():
    return checkpoint.create_selective_checkpoint_contexts([torch.ops.aten.mm.default])


def on_a_default_device(model, inputs):
    with torch.device(inputs[0].device):
        return [model(*inputs)]


ALL = 0, 1, 2
USES = {
    "grad": lambda f, x: func.grad(loss_of(f), ALL)(*x),
    "vjp": lambda f, x: func.vjp(f, *x)[1](x[0]),
    "jvp": lambda f, x: func.jvp(f, x, tuple(each.cos() for each in x)),
    "vmap of x": lambda f, x: [func.vmap(f, (0, None, None))(stacked(*x)[0], *x[1:])],
    "vmap of weights": lambda f, x: [func.vmap(f, (None, 0, 0))(x[0], *stacked(*x[1:]))],
    "vmap of all": lambda f, x: [func.vmap(f)(*stacked(*x))],
    "per sample": lambda f, x: func.vmap(func.grad(loss_of(f), ALL), (0, None, None))(*x),
    "hessian": lambda f, x: [func.hessian(loss_of(f), 1)(*x)],
    "jacfwd twice": lambda f, x: [func.jacfwd(func.jacfwd(loss_of(f)))(*x)],
    "jacrev twice": lambda f, x: [func.jacrev(func.jacrev(loss_of(f)))(*x)],
    "functionalize": lambda f, x: [func.functionalize(f)(*x)],
    "compiled grad": lambda f, x: torch.compile(
        func.grad(loss_of(f), ALL), backend="aot_eager", fullgraph=True
    )(*x),
    "duals": with_duals,
    "batched gradients": with_batched_gradients,
    "jacobian": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
    "forward jacobian": lambda f, x: torch.autograd.functional.jacobian(
        f, x, vectorize=True, strategy="forward-mode"
    ),
    "checkpoint": checkpointed(use_reentrant=False),
    "reentrant checkpoint": checkpointed(use_reentrant=True),
    "selective checkpoint": checkpointed(use_reentrant=False, context_fn=selectively),
    "default device": on_a_default_device,
}


@pytest.mark.parametrize("use", USES)
def test_matches_torchs_layers(api, use):
    torch.compiler.reset()
    (ours, theirs), inputs = models(api), inputs_on(api)
    exact = USES[use](theirs, tuple(x.double() for x in inputs))
    for actual, expected in zip(USES[use](ours, inputs), exact, strict=True):
        assert_near(actual, expected)


TRACERS = {
    "symbolic_trace": lambda f, x: torch.fx.symbolic_trace(f),
    "make_fx": lambda f, x: make_fx(f)(*x),
    "pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(*x),
    "symbolic make_fx": lambda f, x: make_fx(f, tracing_mode="symbolic")(*x),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_follows_new_inputs_and_has_gradients(api, tracer):
    ours, theirs = models(api)
    traced, inputs = TRACERS[tracer](ours, inputs_on(api)), inputs_on(api, grad=True)
    assert "gated_linear" in traced.code
    results = traced(*inputs), theirs(*(x.double() for x in inputs))
    assert_near(*results)
    for pair in zip(*(torch.autograd.grad(y.square().sum(), inputs) for y in results), strict=True):
        assert_near(*pair)


def test_flops_are_counted_as_for_torchs_layers(api):
    counts = []
    for model in models(api):
        with FlopCounterMode(display=False) as counter:
            model(*inputs_on(api, grad=True)).sum().backward()
        counts.append(counter.get_total_flops())
    assert counts == [3 * 4 * 2 * 3 * 8 * 8] * 2


def test_a_subclass_stays_one(api):
    class Tagged(torch.Tensor):
        pass

    (ours, theirs), (x, *parameters) = models(api), inputs_on(api)
    result = ours(x.as_subclass(Tagged), *parameters)
    assert type(result) is Tagged
    assert_near(result, theirs(x.double(), *(each.double() for each in parameters)))

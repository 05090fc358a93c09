"""Recognizing a module that begins with a linear layer and an activation, gated or not."""

import dis
import functools
import inspect
import operator
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import fx, nn
from torch.nn import functional

_FUNCTIONS = {
    functional.silu: "silu",
    functional.gelu: "gelu",
    functional.relu: "relu",
    torch.relu: "relu",
}
_MODULES = {
    "torch.nn.modules.activation.SiLU": "silu",
    "torch.nn.modules.activation.GELU": "gelu",
    "torch.nn.modules.activation.ReLU": "relu",
    "transformers.activations.SiLUActivation": "silu",
    "transformers.activations.GELUActivation": "gelu",
    "transformers.activations.GELUTanh": "gelu_tanh",
    "transformers.activations.PytorchGELUTanh": "gelu_tanh",
    "transformers.activations.NewGELUActivation": "gelu_tanh",
}
_HARMLESS_NAMES = {"torch", "nn", "functional", "F", *(x.__name__ for x in _FUNCTIONS)}
_SIDE_EFFECTS = {"STORE_ATTR", "STORE_GLOBAL", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_GLOBAL"}


class FeedForward(NamedTuple):
    """`activation(first(x)) * up(x)`, passed through the `rest` in turn. All but `activation` are
    the names of the module's children.
    """

    first: str
    activation: str
    activation_child: str | None
    up: str | None
    rest: tuple[str, ...]


def activation_of(module: Any) -> str | None:
    name = _MODULES.get(f"{type(module).__module__}.{type(module).__name__}")
    return "gelu_tanh" if type(module) is nn.GELU and module.approximate == "tanh" else name


def recognize(module: nn.Module, forward: Any) -> FeedForward | None:
    """None unless it is certain that `forward` computes this and does nothing else."""
    children = {name: x for name, x in module._modules.items() if x is not None}
    if not (graph := _trace(forward, frozenset(children))):
        return None
    nodes: list[Any] = list(graph.nodes)
    x, *calls, output = nodes
    up: Any
    node, rest, up = output.args[0], [], None
    while (
        _calls_child(node) and _is_node(node.args[0]) and not activation_of(children[node.target])
    ):
        rest.append(node.target)
        node = node.args[0]
    if _is_node(node) and node.target is operator.mul:
        node, up = node.args[::-1] if _calls_child(node.args[0], x) else node.args
        if not _calls_child(up, x):
            return None
    if not (_is_node(node) and len(node.args) == 1 and _calls_child(node.args[0], x)):
        return None
    child = node.target if _calls_child(node) else None
    activation = activation_of(children[child]) if child else _function_in(node)
    # Under autocast this one returns fp32, which would show if nothing followed.
    widens = child and type(children[child]).__name__ == "NewGELUActivation" and not rest
    if not activation or widens or len(calls) != 2 + 2 * bool(up) + len(rest):
        return None
    first: Any = node.args[0]
    return FeedForward(first.target, activation, child, up and up.target, tuple(reversed(rest)))


@functools.cache
def _trace(forward: Any, children: frozenset[str]) -> fx.Graph | None:
    """Tracing alone would miss a branch, a hidden helper or a side effect. So the code may have no
    jump, and may name only the children and torch's activations.
    """
    if not inspect.isfunction(forward) or len(inspect.signature(forward).parameters) != 2:
        return None
    code = forward.__code__
    if code.co_freevars or not children | _HARMLESS_NAMES >= {*code.co_names}:
        return None
    if any(
        x.opcode in dis.hasjrel or x.opname in _SIDE_EFFECTS for x in dis.get_instructions(code)
    ):
        return None
    tracer = fx.proxy.GraphAppendingTracer(fx.Graph())

    def call(name: str, *arguments: Any, **keywords: Any) -> object:
        return tracer.create_proxy("call_module", name, arguments, keywords)

    stand_in = SimpleNamespace(**{name: functools.partial(call, name) for name in children})
    try:
        result = forward(stand_in, fx.Proxy(tracer.graph.placeholder("x"), tracer))
        tracer.graph.output(result.node)
    except Exception:  # whatever it does instead, it is not what we look for
        return None
    return tracer.graph


def _calls_child(node: Any, argument: fx.Node | None = None) -> bool:
    is_call = isinstance(node, fx.Node) and node.op == "call_module" and not node.kwargs
    return is_call and len(node.args) == 1 and argument in (None, node.args[0])


def _is_node(x: Any) -> bool:
    """One that computes something."""
    return isinstance(x, fx.Node) and x.op != "placeholder"


def _function_in(node: Any) -> str | None:
    name = _FUNCTIONS.get(node.target) if node.op == "call_function" else None
    approximation = node.kwargs.get("approximate", "none")
    if not node.kwargs.keys() <= {"inplace", "approximate"} or approximation not in (
        "none",
        "tanh",
    ):
        return None
    return "gelu_tanh" if name == "gelu" and approximation == "tanh" else name

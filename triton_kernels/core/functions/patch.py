"""`patch`: a module gets a subclass of its own class, with another `forward` and nothing else.

Whether our kernels take a call is decided at each call, so that the model can still be moved, cast,
hooked and adapted. If they don't, the original `forward` runs.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as module_globals
from torch.nn.utils.parametrize import is_parametrized

from ..problem import DTYPE_NAMES, describe_device
from . import autocast
from .feed_forward import FeedForward, activation_of, recognize
from .modes import is_distributed, untraced

PICKLE_FORMAT = 1
_ORDINARY = "Tensor", "Parameter", "FakeTensor", "FunctionalTensor", "AsyncCollectiveTensor"
"""Other kinds of tensor, such as quantized ones, have their own ways to multiply."""


def patch(model: nn.Module, api: Any) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, got {type(model).__name__}")
    for module in reversed(list(model.modules())):  # children first
        original = vars(type(module)).get("_unpatched", type(module))
        if not _may_be_subclassed(module, original):
            continue
        if original.forward is nn.Linear.forward or _is_conv1d(original):
            module.__class__ = _patched_class(api, original, None)
        elif (block := recognize(module, original.forward)) and _is_layer(
            getattr(module, block.first)
        ):
            module.__class__ = _patched_class(api, original, block)


def restore(version: int, api: Any, original: type, block: tuple[Any, ...] | None) -> Any:
    """Pickles of patched modules name this function."""
    if version != PICKLE_FORMAT:
        raise ValueError(f"this patched module has format {version}: upgrade gemm-suite to load it")
    return object.__new__(_patched_class(api, original, block and FeedForward(*block)))


def _may_be_subclassed(module: nn.Module, original: Any) -> bool:
    """Removing a parametrization edits the module's class, and so must find its own there."""
    if isinstance(module, torch.jit.ScriptModule):
        return False
    is_pickled_plainly = all(
        getattr(original, name) is getattr(object, name) for name in ("__reduce__", "__reduce_ex__")
    )
    return is_pickled_plainly and "forward" not in vars(module) and not is_parametrized(module)


def _is_conv1d(kind: Any) -> bool:
    """Hugging Face's linear layer with a (K, N) weight."""
    name = getattr(kind.forward, "__module__", ""), getattr(kind.forward, "__qualname__", "")
    return name == ("transformers.pytorch_utils", "Conv1D.forward")


@functools.cache
def _patched_class(api: Any, original: Any, block: FeedForward | None) -> Any:
    def __reduce_ex__(self: nn.Module, protocol: int) -> tuple[Any, ...]:
        return restore, (PICKLE_FORMAT, api, original, block and tuple(block)), self.__getstate__()

    is_conv1d = _is_conv1d(original)
    fast = functools.partial(_feed_forward, block) if block else _layer

    @functools.wraps(original.forward)
    def forward(self: nn.Module, *arguments: Any, **keywords: Any) -> Any:
        y = fast(api, self, arguments[0]) if len(arguments) == 1 and not keywords else None
        return original.forward(self, *arguments, **keywords) if y is None else y

    # It keeps the names, by which wrapping policies and tracers tell modules apart.
    members = {"__module__": original.__module__, "__qualname__": original.__qualname__}
    members |= {"forward": forward, "__reduce_ex__": __reduce_ex__, "_unpatched": original}
    if not block:
        members |= {"_patched_forward": forward, "_is_conv1d": is_conv1d}
    return type(original)(original.__name__, (original,), members)


def _layer(api: Any, layer: Any, x: Any, activation: str | None = None) -> Any:
    weight, bias = layer.weight, layer.bias
    if not (precision := _precision_for(x, weight)):
        return None
    if bias is not None and not (_is_ordinary(bias) and _dtype_of(bias) == _dtype_of(weight)):
        return None
    linear = api.linear
    if not layer._is_conv1d:
        return linear(x, weight, bias, activation=activation, precision=precision)
    if not torch.is_autocast_enabled():
        return linear(x, weight.T, bias, activation=activation, precision=precision)
    # torch keeps the casts of parameters, but not those of their views.
    cast, master = autocast.cast(weight).T, autocast.master_of(weight.T)
    linear = api.linear_op.call_cast
    return linear(x, cast, bias, activation, None, precision, master)


def _feed_forward(block: FeedForward, api: Any, module: Any, x: Any) -> Any:
    first = getattr(module, block.first)
    if _has_global_hooks() or not (_is_layer(first) and _may_be_skipped(first)):
        return None
    if block.activation_child:
        activation = getattr(module, block.activation_child)
        if activation_of(activation) != block.activation or not _may_be_skipped(activation):
            return None
    if block.up:
        y = _gated(api, first, getattr(module, block.up), x, block.activation)
    else:
        y = _layer(api, first, x, block.activation)
    for name in block.rest if y is not None else ():
        y = getattr(module, name)(y)
    return y


def _gated(api: Any, gate: Any, up: Any, x: Any, activation: str) -> Any:
    if not (_is_layer(up) and _may_be_skipped(up)) or gate._is_conv1d or up._is_conv1d:
        return None
    weights = gate.weight, up.weight
    precision = _precision_for(x, weights[0])
    are_alike = precision == _precision_for(x, weights[1]) and weights[0].shape == weights[1].shape
    if not (precision and are_alike and gate.bias is None and up.bias is None):
        return None
    if precision == "ieee":
        return api.gated_linear(x, *weights, activation=activation)
    return api.gated_linear_op.call(x, *weights, activation, precision)


def _is_layer(module: Any) -> bool:
    kind = type(module)
    return hasattr(kind, "_patched_forward") and kind._patched_forward is kind.forward


def _may_be_skipped(module: nn.Module) -> bool:
    """Nobody would notice that it was not called."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
        or type(module).__call__ is not nn.Module.__call__
    )


def _has_global_hooks() -> bool:
    return bool(
        module_globals._global_forward_hooks
        or module_globals._global_forward_pre_hooks
        or module_globals._global_backward_hooks
        or module_globals._global_backward_pre_hooks
    )


def _precision_for(x: Any, weight: Any) -> str | None:
    """None if our kernels don't take these, in which case torch multiplies or says why not."""
    if not (_is_ordinary(x) and _is_ordinary(weight) and x.get_device() == weight.get_device()):
        return None
    dtype = _dtype_of(weight)
    if dtype != _dtype_of(x) or weight.ndim != 2:
        return None
    return _precision_on(weight.get_device(), dtype)


@untraced  # torch.compile guards the TF32 setting by itself
def _precision_on(index: int, dtype: torch.dtype) -> str | None:
    if dtype is torch.float32:
        allows_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
        return "tf32" if allows_tf32 and _capability(index) >= 80 else "ieee"
    is_taken = dtype in DTYPE_NAMES and _capability(index) >= (
        80 if dtype is torch.bfloat16 else 75
    )
    return "ieee" if is_taken else None


@functools.cache
def _capability(index: int) -> int:
    return describe_device(torch.device("cuda", index)).capability


def _is_ordinary(x: Any) -> bool:
    if type(x).__name__ not in _ORDINARY:
        return is_distributed(x) and _is_ordinary(x._local_tensor)
    return autocast.is_on_gpu(x) and x.layout == torch.strided and not x.is_nested


def _dtype_of(x: Tensor) -> torch.dtype:
    """In a product."""
    is_cast = torch.is_autocast_enabled() and x.dtype in DTYPE_NAMES
    return torch.get_autocast_dtype("cuda") if is_cast else x.dtype

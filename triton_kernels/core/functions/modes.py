"""The modes of torch that a call may be made under."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from ..problem import VECTOR_BYTES

Form = tuple[object, ...]
"""All that checking and planning depend on: sizes, strides, types, devices and alignment."""
F = TypeVar("F", bound=Callable[..., Any])

PLAIN_TYPES = {Tensor, torch.nn.Parameter, type(None)}
_PRE_DISPATCH = torch._C.DispatchKey.PreDispatch


def form_of(*tensors: Any) -> Form | None:
    """None if one has no elements in memory: it may be empty, sparse, batched or only zeros."""
    form: Form = ()
    try:
        for x in tensors:
            if x is None:
                form += (None,)
            elif address := x.data_ptr():
                offset = address % VECTOR_BYTES
                form += (x.shape, x.stride(), x.dtype, x.get_device(), offset, x.is_neg())
            else:
                return None
    except RuntimeError:
        return None
    return form


def plain_form(*tensors: Any) -> Form | None:
    """None unless the call can skip torch's dispatcher, because nothing traces or transforms it."""
    if (
        is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch._C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH)
        or forward_ad._current_level >= 0
    ):
        return None
    for x in tensors:
        if type(x) not in PLAIN_TYPES:
            return None
    return form_of(*tensors)


def wants_gradient(*tensors: Any) -> bool:
    return torch.is_grad_enabled() and torch._C._any_requires_grad(*tensors)


def is_overridden(*tensors: Any) -> bool:
    """By a `__torch_function__`: that of a subclass, of `torch.fx`, or of a mode."""
    return not is_dynamo_compiling() and torch._C._has_torch_function(tensors)


def is_distributed(x: object) -> bool:
    return type(x).__name__ == "DTensor"  # importing the class takes a second


def needs_pieces(*tensors: Any) -> bool:
    """Of our operators, only `matmul` has rules for `torch.func`, forward mode and DTensor. Under
    those, the other functions are put together from it and torch's operations.
    """
    return (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or any(is_distributed(x) for x in tensors)
    )


def check_out(out: Tensor | None, *inputs: Tensor) -> None:
    """Raises if a derivative that is being asked for would be lost."""
    if out is not None and torch.is_grad_enabled() and any(x.requires_grad for x in (out, *inputs)):
        raise ValueError("out= has no autograd: leave it out, or call under torch.no_grad()")


def untraced(function: F) -> F:
    """`torch.compiler.assume_constant_result`, without the seconds that its imports take."""
    vars(function)["_dynamo_marked_constant"] = True
    return function

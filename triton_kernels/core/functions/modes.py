"""The modes of torch that a call may be made under."""

from typing import Any

import torch
from torch.autograd import forward_ad

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_plain(*tensors: Any) -> bool:
    """Nothing traces, transforms or differentiates this call, so it can skip torch's dispatcher."""
    if torch.compiler.is_compiling():
        return False
    for x in tensors:
        if x is not None and (
            type(x) not in _PLAIN_TYPES
            or (x.requires_grad and torch.is_grad_enabled())
            or x._is_zerotensor()  # some gradients are zeros without any memory
        ):
            return False
    return not (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or forward_ad._current_level >= 0
    )


def check_derivative(out: torch.Tensor | None, *inputs: torch.Tensor | None) -> None:
    """Raises if a derivative that is being asked for would be lost."""
    tensors = [x for x in (out, *inputs) if x is not None]
    if out is not None and torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        raise ValueError("out= has no autograd: leave it out, or call under torch.no_grad()")
    if forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(x).tangent is not None for x in tensors
    ):
        raise ValueError("forward-mode autograd is not supported")


def autocast(x: Any) -> Any:
    """As torch casts the operands of a product. Its own rule for operators fixes one dtype."""
    if isinstance(x, torch.Tensor) and x.is_cuda and x.is_floating_point():
        return x if x.dtype == torch.float64 else x.to(torch.get_autocast_dtype("cuda"))
    return x

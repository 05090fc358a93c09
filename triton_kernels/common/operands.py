"""Checks that hold for every kernel: whether the operands make a product at all."""

import torch

from .layout import may_overlap
from .problem import DTYPE_NAMES

# Kernels count rows and columns in 32 bits, and go up to a few tiles past the edge.
MAX_DIMENSION = 2**31 - 2**16


def require_tensors(**operands: object) -> None:
    for name, operand in operands.items():
        if not isinstance(operand, torch.Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, got {type(operand).__name__}")


def why_no_product(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None) -> str | None:
    """Why (..., K) @ (K, N) cannot be computed into `out`, or None."""
    if a.ndim < 1 or b.ndim != 2:
        return f"a must be (..., K) and b must be (K, N), got {_shape(a)} and {_shape(b)}"
    if a.shape[-1] != b.shape[0]:
        return f"K differs: a is {_shape(a)} and b is {_shape(b)}"
    if a.dtype != b.dtype:
        return f"a and b must have one dtype, got {a.dtype} and {b.dtype}"
    if a.dtype not in DTYPE_NAMES:
        return f"the dtype must be one of {', '.join(DTYPE_NAMES.values())}, got {a.dtype}"
    if max(a.shape[:-1].numel(), *b.shape) > MAX_DIMENSION:
        return f"M, N and K must each be at most {MAX_DIMENSION}"
    if out is not None and (reason := _why_bad_output(a, b, out)):
        return reason

    tensors = (a, b) if out is None else (a, b, out)
    if not all(x.is_cuda and x.device == a.device for x in tensors):
        devices = ", ".join(str(x.device) for x in tensors)
        return f"all tensors must be on one CUDA device, got {devices}"
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        return "autograd is not supported: detach the tensors, or call under torch.no_grad()"
    return None


def why_bad_out_dtype(dtype: torch.dtype, out_dtype: torch.dtype) -> str | None:
    if out_dtype not in (dtype, torch.float32):
        return f"the result of {dtype} inputs must be that type or torch.float32, not {out_dtype}"
    return None


def _why_bad_output(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> str | None:
    expected = (*a.shape[:-1], b.shape[1])
    if out.shape != expected:
        return f"out must be {expected}, got {_shape(out)}"
    if may_overlap(out, a) or may_overlap(out, b):
        return "out overlaps an input"
    if out.numel() and any(n > 1 and s == 0 for n, s in zip(out.shape, out.stride(), strict=True)):
        return "out is broadcast, so its elements overlap each other"
    return why_bad_out_dtype(a.dtype, out.dtype)


def _shape(x: torch.Tensor) -> tuple[int, ...]:
    return tuple(x.shape)

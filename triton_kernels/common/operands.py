"""Checks that hold for every kernel: whether the operands make sense at all."""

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
    if max(a.shape[:-1].numel(), *b.shape) > MAX_DIMENSION:
        return f"M, N and K must each be at most {MAX_DIMENSION}"
    if out is not None and (reason := why_bad_out_dtype(a.dtype, out.dtype)):
        return reason
    return _why_unusable((a, b), out, (*a.shape[:-1], b.shape[1]))


def why_no_transpose(x: torch.Tensor, out: torch.Tensor | None) -> str | None:
    if x.ndim != 2:
        return f"x must be a matrix, got {_shape(x)}"
    if max(x.shape) > MAX_DIMENSION:
        return f"each side must be at most {MAX_DIMENSION}"
    if out is not None and out.dtype != x.dtype:
        return f"x and out must have one dtype, got {x.dtype} and {out.dtype}"
    return _why_unusable((x,), out, _shape(x)[::-1])


def _why_unusable(
    inputs: tuple[torch.Tensor, ...], out: torch.Tensor | None, out_shape: tuple[int, ...]
) -> str | None:
    first = inputs[0]
    if first.dtype not in DTYPE_NAMES:
        return f"the dtype must be one of {', '.join(DTYPE_NAMES.values())}, got {first.dtype}"
    if out is not None and (reason := _why_bad_output(inputs, out, out_shape)):
        return reason

    tensors = inputs if out is None else (*inputs, out)
    if not all(x.is_cuda and x.device == first.device for x in tensors):
        devices = ", ".join(str(x.device) for x in tensors)
        return f"all tensors must be on one CUDA device, got {devices}"
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        return "autograd is not supported: detach the tensors, or call under torch.no_grad()"
    return None


def why_bad_out_dtype(dtype: torch.dtype, out_dtype: torch.dtype) -> str | None:
    if out_dtype not in (dtype, torch.float32):
        return f"the result of {dtype} inputs must be that type or torch.float32, not {out_dtype}"
    return None


def _why_bad_output(
    inputs: tuple[torch.Tensor, ...], out: torch.Tensor, expected: tuple[int, ...]
) -> str | None:
    if out.shape != expected:
        return f"out must be {expected}, got {_shape(out)}"
    if any(may_overlap(out, x) for x in inputs):
        return "out overlaps an input"
    if out.numel() and any(n > 1 and s == 0 for n, s in zip(out.shape, out.stride(), strict=True)):
        return "out is broadcast, so its elements overlap each other"
    return None


def _shape(x: torch.Tensor) -> tuple[int, ...]:
    return tuple(x.shape)

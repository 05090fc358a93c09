"""The arguments of each operation, and what holds for the tensors of all."""

from collections.abc import Callable, Collection

import torch
from torch.autograd.graph import increment_version

from ..problem import DTYPE_NAMES, Device, describe_device
from .overlap import may_overlap, span

# Kernels count rows and columns in 32 bits, and go up to a few tiles past the edge.
MAX_DIMENSION = 2**31 - 2**16

_OPTIONAL = ("out", "bias")


def refuse_if(reason: str | None) -> None:
    if reason:
        raise ValueError(reason)


def why_refused(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except ValueError as refusal:
        return str(refusal)
    return None


def require_tensors(**operands: object) -> None:
    for name, x in operands.items():
        if x is None and name in _OPTIONAL:
            continue
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, got {type(x).__name__}")
        if x.is_nested or x.layout != torch.strided:
            kind = "a nested one" if x.is_nested else x.layout
            raise TypeError(f"{name} must be a dense tensor, got {kind}")


# The `why_malformed` checks read only shapes and types, so they also hold while tracing.


def why_malformed_matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    out: torch.Tensor | None,
    out_dtype: torch.dtype | None = None,
    precision: str = "ieee",
) -> str | None:
    if a.ndim < 1 or b.ndim != 2:
        batched = ": a batched b is not supported" if b.ndim > 2 else ""
        return f"a must be (..., K) and b must be (K, N), got {_shape(a)} and {_shape(b)}{batched}"
    if a.shape[-1] != b.shape[0]:
        return f"K differs: a is {_shape(a)} and b is {_shape(b)}"
    if precision not in ("ieee", "tf32", "split"):
        return f"precision must be 'ieee', 'tf32' or 'split', got {precision!r}"
    if out is not None:
        if reason := _why_wrong_shape(out, (*a.shape[:-1], b.shape[1])):
            return reason
        if out_dtype not in (None, out.dtype):
            return f"out is {out.dtype}, but out_dtype is {out_dtype}"
        out_dtype = out.dtype
    if out_dtype not in (None, a.dtype, torch.float32):
        return f"the result of {a.dtype} inputs must be that type or torch.float32, not {out_dtype}"
    return _why_bad_dtypes(a=a, b=b)


def why_malformed_linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    activation: str | None,
    known: Collection[str],
) -> str | None:
    if x.ndim < 1 or weight.ndim != 2:
        return f"x must be (..., K) and weight must be (N, K), got {_shape(x)} and {_shape(weight)}"
    if x.shape[-1] != weight.shape[1]:
        return f"K differs: x is {_shape(x)} and weight is {_shape(weight)}"
    if bias is not None and bias.shape not in (weight.shape[:1], (1,), ()):
        return f"bias must be ({weight.shape[0]},) or one number, got {_shape(bias)}"
    if activation not in (None, *known):
        return f"activation must be one of {(None, *known)}, got {activation!r}"
    return _why_bad_dtypes(x=x, weight=weight, bias=bias)


def why_malformed_transpose(x: torch.Tensor, out: torch.Tensor | None) -> str | None:
    if x.ndim != 2:
        return f"x must be a matrix, got {_shape(x)}"
    if out is not None and (reason := _why_wrong_shape(out, (x.shape[1], x.shape[0]))):
        return reason
    return _why_bad_dtypes(x=x, out=out)


def device_for(inputs: tuple[torch.Tensor, ...], out: torch.Tensor | None) -> Device:
    """Of well-formed tensors. Raises if no kernel can be launched on them."""
    if any(max((x.shape[:-1].numel(), *x.shape[-1:])) > MAX_DIMENSION for x in inputs):
        raise ValueError(f"a matrix can have at most {MAX_DIMENSION} rows and as many columns")
    refuse_if(None if out is None else _why_overlapping(inputs, out))
    refuse_if(_why_not_on_one_gpu(inputs if out is None else (*inputs, out)))
    return describe_device(inputs[0].device)


def output_guard(
    inputs: tuple[torch.Tensor, ...], out: torch.Tensor
) -> Callable[[tuple[torch.Tensor, ...], torch.Tensor], None]:
    """What must be done for a caller's `out` on every call, because it depends on addresses."""
    spans, out_span = [span(x) for x in inputs], span(out)

    def guard(inputs: tuple[torch.Tensor, ...], out: torch.Tensor) -> None:
        for x, size in zip(inputs, spans, strict=True):
            if -out_span < out.data_ptr() - x.data_ptr() < size:
                refuse_if(_why_overlapping(inputs, out))
        increment_version(out)  # or autograd would not notice that a saved tensor has changed

    return guard


def _why_overlapping(inputs: tuple[torch.Tensor, ...], out: torch.Tensor) -> str | None:
    if any(x.device == out.device and not x.is_meta and may_overlap(out, x) for x in inputs):
        return "out overlaps an input"
    if out.numel() and any(n > 1 and s == 0 for n, s in zip(out.shape, out.stride(), strict=True)):
        return "out is broadcast, so its elements overlap each other"
    return None


def _why_not_on_one_gpu(tensors: tuple[torch.Tensor, ...]) -> str | None:
    if not all(x.is_cuda and x.device == tensors[0].device for x in tensors):
        devices = ", ".join(str(x.device) for x in tensors)
        return f"all tensors must be on one CUDA device, got {devices}"
    return None


def _why_wrong_shape(out: torch.Tensor, shape: tuple[int, ...]) -> str | None:
    return None if out.shape == shape else f"out must be {shape}, got {_shape(out)}"


def _why_bad_dtypes(**operands: torch.Tensor | None) -> str | None:
    dtypes = {name: x.dtype for name, x in operands.items() if x is not None}
    first, *others = dtypes.values()
    if any(dtype != first for dtype in others):
        found = " and ".join(map(str, dtypes.values()))
        return f"{' and '.join(dtypes)} must have one dtype, got {found}"
    if first not in DTYPE_NAMES:
        return f"the dtype must be one of {', '.join(DTYPE_NAMES.values())}, got {first}"
    return None


def _shape(x: torch.Tensor) -> tuple[int, ...]:
    return tuple(x.shape)

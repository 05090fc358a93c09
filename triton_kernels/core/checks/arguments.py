"""The arguments of each operation, and what holds for the tensors of all."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from ..problem import DTYPE_NAMES, Device, describe_device
from .overlap import require_apart

# Kernels count rows and columns in 32 bits, and go up to a few tiles past the edge.
MAX_DIMENSION = 2**31 - 2**16

Precision = Literal["ieee", "tf32", "split"]
ActivationName = Literal["relu", "gelu", "gelu_tanh", "silu"]
"""Only for type checkers. What runs is whatever the library has."""
_PRECISIONS = get_args(Precision)


def why_refused(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except ValueError as refusal:
        return str(refusal)
    return None


# The checks of each operation read only shapes and types, so they also hold while tracing.


def check_matmul(a: Tensor, b: Tensor, out: Tensor | None, out_dtype: Any, precision: str) -> None:
    require_tensors(a=a, b=b, out=out)
    if a.ndim < 1 or b.ndim < 1:
        raise ValueError(
            f"a must be (..., K) and b must be (..., K, N) or (K,), got {shapes_of(a, b)}"
        )
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"K differs: a is {shapes_of(a)} and b is {shapes_of(b)}")
    batches = zip(reversed(a.shape[:-2]), reversed(b.shape[:-2]), strict=False)
    if any(x != y and x != 1 and y != 1 for x, y in batches):
        raise ValueError(
            f"the batches do not broadcast: a is {shapes_of(a)} and b is {shapes_of(b)}"
        )
    _require_precision(precision)
    if out is not None:
        _require_shape(out, shape_of_product(a.shape, b.shape))
        if out_dtype not in (None, out.dtype):
            raise ValueError(f"out is {out.dtype}, but out_dtype is {out_dtype}")
        out_dtype = out.dtype
    if out_dtype not in (None, a.dtype, torch.float32):
        raise ValueError(f"the result must be {a.dtype} like a, or torch.float32, not {out_dtype}")
    _require_one_dtype(a=a, b=b)


def shape_of_product(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    if len(b) <= 2:
        return *a[:-1], *b[1:]
    extra = len(b) - max(len(a), 2)
    batches = zip([1] * extra + [*a[:-2]], [1] * -extra + [*b[:-2]], strict=True)
    return *(y if x == 1 else x for x, y in batches), *a[-2:-1], b[-1]


def check_grouped_matmul(a: Tensor, b: Tensor, offsets: Tensor) -> None:
    require_tensors(a=a, b=b, offsets=offsets)
    if a.ndim != 2 or b.ndim != 3:
        raise ValueError(f"a must be (rows, K) and b must be (groups, K, N), got {shapes_of(a, b)}")
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"K differs: a is {shapes_of(a)} and b is {shapes_of(b)}")
    if offsets.shape != b.shape[:1] or offsets.dtype != torch.int32:
        raise ValueError(
            f"offsets must be ({b.shape[0]},) in torch.int32, with the row where each group ends, "
            f"got {shapes_of(offsets)} in {offsets.dtype}"
        )
    _require_one_dtype(a=a, b=b)


def check_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    precision: str,
    takes_fp32_bias: bool,
) -> None:
    require_tensors(x=x, weight=weight, bias=bias, residual=residual)
    if x.ndim < 1 or weight.ndim != 2:
        raise ValueError(
            f"x must be (..., K) and weight must be (N, K), got {shapes_of(x, weight)}"
        )
    if x.shape[-1] != weight.shape[1]:
        raise ValueError(f"K differs: x is {shapes_of(x)} and weight is {shapes_of(weight)}")
    if bias is not None and bias.shape not in (weight.shape[:1], (1,), ()):
        raise ValueError(f"bias must be ({weight.shape[0]},) or one number, got {shapes_of(bias)}")
    _require_precision(precision)
    if residual is not None:
        check_residual(residual, (*x.shape[:-1], weight.shape[0]))
    is_rounded_later = takes_fp32_bias and bias is not None and bias.dtype == torch.float32
    _require_one_dtype(
        x=x, weight=weight, bias=None if is_rounded_later else bias, residual=residual
    )


def check_residual(residual: Tensor, shape: Sequence[int]) -> None:
    sizes = zip(reversed(residual.shape), reversed(shape), strict=False)
    if residual.ndim > len(shape) or any(own != size and own != 1 for own, size in sizes):
        raise ValueError(
            f"residual must be {tuple(shape)} like the result, or broadcast to that, "
            f"got {shapes_of(residual)}"
        )


def check_gated_linear(x: Tensor, gate_weight: Tensor, up_weight: Tensor, precision: str) -> None:
    require_tensors(x=x, gate_weight=gate_weight, up_weight=up_weight)
    if gate_weight.shape != up_weight.shape:
        found = shapes_of(gate_weight, up_weight)
        raise ValueError(f"gate_weight and up_weight must have one shape, got {found}")
    _require_one_dtype(x=x, gate_weight=gate_weight, up_weight=up_weight)
    check_linear(x, gate_weight, None, None, precision, False)


def check_transpose(x: Tensor, out: Tensor | None) -> None:
    require_tensors(x=x, out=out)
    if x.ndim != 2:
        raise ValueError(f"x must be a matrix, got {shapes_of(x)}")
    if out is not None:
        _require_shape(out, (x.shape[1], x.shape[0]))
    _require_one_dtype(x=x, out=out)


def require_size(shape: Sequence[int]) -> None:
    if max((math.prod(shape[:-1]), *shape[-1:])) > MAX_DIMENSION:
        raise ValueError(f"a matrix can have at most {MAX_DIMENSION} rows and as many columns")


def device_for(inputs: Sequence[Tensor], out: Tensor | None) -> Device:
    """Of well-formed tensors. Raises if no kernel can be launched on them."""
    for x in inputs:
        require_size(x.shape)
    if out is not None:
        require_apart(inputs, out)
    _require_one_gpu(inputs if out is None else (*inputs, out))
    return describe_device(inputs[0].device)


def require_tensors(**operands: object) -> None:
    for name, x in operands.items():
        if x is None and name in ("out", "bias", "residual"):
            continue
        if not isinstance(x, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, got {type(x).__name__}")
        if x.is_nested or x.layout != torch.strided:
            kind = "a nested one" if x.is_nested else x.layout
            raise TypeError(f"{name} must be a dense tensor, got {kind}")
    tensors: list[Any] = [x for x in operands.values() if x is not None]
    if any(x.is_meta for x in tensors):  # the operators would take these for a tracer's
        _require_one_gpu(tensors)


def _require_one_gpu(tensors: Sequence[Tensor]) -> None:
    if not all(x.is_cuda and x.device == tensors[0].device for x in tensors):
        devices = ", ".join(str(x.device) for x in tensors)
        raise ValueError(f"all tensors must be on one CUDA device, got {devices}")


def _require_precision(precision: str) -> None:
    if precision not in _PRECISIONS:
        raise ValueError(f"precision must be 'ieee', 'tf32' or 'split', got {precision!r}")


def _require_shape(out: Tensor, shape: tuple[int, ...]) -> None:
    if out.shape != shape:
        raise ValueError(f"out must be {shape}, got {shapes_of(out)}")


def _require_one_dtype(**operands: Tensor | None) -> None:
    dtypes = {name: x.dtype for name, x in operands.items() if x is not None}
    first, *others = dtypes.values()
    if any(dtype != first for dtype in others):
        found = " and ".join(map(str, dtypes.values()))
        raise ValueError(f"{' and '.join(dtypes)} must have one dtype, got {found}")
    if first not in DTYPE_NAMES:
        raise ValueError(f"the dtype must be one of {', '.join(DTYPE_NAMES.values())}, got {first}")


def shapes_of(*tensors: Tensor) -> str:
    return " and ".join(str(tuple(x.shape)) for x in tensors)

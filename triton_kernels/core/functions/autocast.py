"""Casting operands as torch does for a product. Its own rule for operators fixes one dtype."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ..problem import DTYPE_NAMES
from .modes import PLAIN_TYPES

_einsum = getattr(torch._VF, "einsum")  # noqa: B009  # without its Python wrapper, or a stub


def is_on_gpu(x: Tensor) -> bool:
    return x.is_cuda


def _is_cast(x: Any) -> bool:
    return isinstance(x, Tensor) and is_on_gpu(x) and x.dtype in DTYPE_NAMES


def cast(x: Any) -> Any:
    if not _is_cast(x) or x.dtype == (dtype := torch.get_autocast_dtype("cuda")):
        return x
    if x.requires_grad and x.is_leaf and not is_dynamo_compiling() and type(x) in PLAIN_TYPES:
        return _from_torchs_cache(x)
    return x.to(dtype)


def cast_bias(bias: Any) -> Any:
    """The kernels round an fp32 bias themselves, which saves a launch in each direction."""
    return cast(bias) if master_of(bias) is None else bias


def master_of(x: Any) -> Tensor | None:
    """It, if its gradient should leave our kernel in fp32 and bypass the cast."""
    return x if isinstance(x, Tensor) and x.dtype is torch.float32 and is_on_gpu(x) else None


def _from_torchs_cache(x: Tensor) -> Any:
    """torch casts a parameter once in a region, but has no function that returns the copy. This
    einsum is one of the operations that it casts for, and is only a view.
    """
    return _einsum("...", (x,))

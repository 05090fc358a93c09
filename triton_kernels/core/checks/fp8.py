"""The arguments of `scaled_matmul` and `quantize`."""

from typing import Any

import torch
from torch import Tensor

from ..problem import DTYPE_NAMES, FP8_NAMES
from ..problem.fp8 import BLOCKS, Scheme, shape_of_scales
from .arguments import require_tensors, shapes_of

_FP8 = " or ".join(map(str, FP8_NAMES))
_FLOATS = ", ".join(map(str, DTYPE_NAMES))


def check_scaled_matmul(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, bias: Tensor | None, out_dtype: Any
) -> Scheme:
    """Returns the scheme that the scales' shapes mean."""
    require_tensors(a=a, b=b, scale_a=scale_a, scale_b=scale_b, bias=bias)
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"a must be (M, K) and b must be (K, N), got {shapes_of(a, b)}")
    if a.shape[1] != b.shape[0]:
        raise ValueError(f"K differs: a is {shapes_of(a)} and b is {shapes_of(b)}")
    if a.dtype not in FP8_NAMES or b.dtype not in FP8_NAMES:
        raise ValueError(f"a and b must each be {_FP8}, got {a.dtype} and {b.dtype}")
    if out_dtype not in DTYPE_NAMES:
        raise ValueError(f"out_dtype must be one of {_FLOATS}, got {out_dtype}")
    if bias is not None and (bias.shape != b.shape[1:] or bias.dtype not in DTYPE_NAMES):
        found = f"{shapes_of(bias)} in {bias.dtype}"
        raise ValueError(f"bias must be ({b.shape[1]},) in one of {_FLOATS}, got {found}")

    accepted = {
        scheme: (shape_of_scales(a.shape, of_a), shape_of_scales(b.shape, of_b))
        for scheme, (of_a, of_b) in BLOCKS.items()
    }
    if all(x.dtype == torch.float32 and x.device == a.device for x in (scale_a, scale_b)):
        if scale_a.numel() == 1 and scale_b.numel() == 1 and max(scale_a.ndim, scale_b.ndim) <= 2:
            return "tensor"
        for scheme, (of_a, of_b) in accepted.items():
            if scale_a.shape == of_a and scale_b.shape == of_b:
                return scheme
    (rows_a, rows_b), (blocks_a, blocks_b) = accepted["row"], accepted["block"]
    found = " and ".join(f"{shapes_of(x)} in {x.dtype} on {x.device}" for x in (scale_a, scale_b))
    raise ValueError(
        f"scale_a and scale_b must be torch.float32 on {a.device}, like a. They are one number "
        f"each (tensor-wise), {rows_a} and {rows_b} (row-wise), or {blocks_a} and {blocks_b} "
        f"(block-wise). Got {found}"
    )


def check_quantize(x: Tensor, block: Any, dtype: Any) -> None:
    require_tensors(x=x)
    if x.ndim != 2:
        raise ValueError(f"x must be a matrix, got {shapes_of(x)}: flatten it first")
    if x.dtype not in DTYPE_NAMES:
        raise ValueError(f"x must be one of {_FLOATS}, got {x.dtype}")
    is_pair = isinstance(block, (tuple, list)) and len(block) == 2
    if not (is_pair and all(isinstance(side, int) and (side > 0 or side == -1) for side in block)):
        raise ValueError(
            f"block must be (rows, columns), each positive or -1 for all, got {block!r}"
        )
    if dtype not in FP8_NAMES:
        raise ValueError(f"dtype must be {_FP8}, got {dtype}")

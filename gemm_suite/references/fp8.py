"""Quantizing in torch's own operations, to check ours against."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from gemm_suite.triton_kernels.core.problem.fp8 import Block


def quantized(x: Tensor, block: Block, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    (rows, cols), largest = (
        _extents(x, block),
        x.new_tensor(torch.finfo(dtype).max, dtype=torch.float32),
    )
    finite = x.float().where(x.isfinite(), torch.nan)
    sizes = pad(finite.abs().nan_to_num(), (0, -x.shape[1] % cols, 0, -x.shape[0] % rows))
    maxima = sizes.unflatten(1, (-1, cols)).unflatten(0, (-1, rows)).amax((1, 3))
    scale = (maxima / largest).clamp(min=torch.finfo(torch.float32).smallest_normal)
    return (finite * _spread(scale.reciprocal(), x, block)).clamp(-largest, largest).to(
        dtype
    ), scale


def dequantized(q: Tensor, scale: Tensor, block: Block) -> Tensor:
    """In fp64, and so exact."""
    return q.double() * _spread(torch.atleast_2d(scale), q, block)


def _extents(x: Tensor, block: Block) -> list[int]:
    return [max(size, 1) if side == -1 else side for size, side in zip(x.shape, block, strict=True)]


def _spread(scale: Tensor, x: Tensor, block: Block) -> Tensor:
    """A value for each element of `x`."""
    sides = zip(x.shape, _extents(x, block), strict=True)
    rows, cols = (torch.arange(size, device=x.device) // side for size, side in sides)
    return scale[rows[:, None], cols]

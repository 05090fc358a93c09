"""A kernel that the public functions may pick."""

import operator
from dataclasses import dataclass

import torch

from .stage import StageGemm

SMALLEST_SPLIT_PRECISION = (32, 32, 512)
"""Narrower terms would be mostly padding. In a shorter sum, the tensor cores' truncation can err
more than the CUDA cores' rounding.
"""


@dataclass(frozen=True)
class Route:
    stage: str
    gemm: StageGemm
    precisions: tuple[str, ...] = ("ieee", "split")
    smallest: tuple[int, int, int] = (0, 0, 0)
    """M, N and K."""

    def serves(self, sizes: tuple[int, ...], dtype: torch.dtype, precision: str) -> bool:
        is_large_enough = all(map(operator.ge, sizes, self.smallest))
        return precision in self.precisions and dtype in self.gemm.dtypes and is_large_enough

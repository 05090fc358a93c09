"""A kernel that the public functions may pick."""

import operator
from dataclasses import dataclass

import torch

from .device import Device
from .problem import Problem
from .stage import StageGemm
from .tuning import Tuned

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

    def microseconds(self, problem: Problem, device: Device) -> float | None:
        """The cost model's prediction, if it knows this kernel."""
        choose = self.gemm.choose_config
        return choose.best(problem, device)[0] if isinstance(choose, Tuned) else None

"""A contender that is one function of the tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch

from gemm_suite.triton_kernels.core.launch import Tensors
from gemm_suite.triton_kernels.core.plan.needs import Needs
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device, Problem


@dataclass(frozen=True)
class Function:
    config: str
    function: Callable[..., object]
    """Takes the tensors under their operands' names."""
    needs: Needs | None = None
    allocates: bool = False
    """It has no `out=`, and returns its own result."""
    why_not: Callable[[Problem], str | None] = lambda problem: None

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.needs.dtypes if self.needs else tuple(DTYPE_NAMES)

    def plan(self, problem: Problem, device: Device) -> Self:
        if self.needs:
            self.needs.accept(problem, device)
        if reason := self.why_not(problem):
            raise ValueError(reason)
        return self

    def run(self, tensors: Tensors) -> object:
        result = self.function(**tensors)
        return result if self.allocates else None

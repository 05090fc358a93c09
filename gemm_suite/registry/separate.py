"""A batch or groups as one launch for each product: what their lessons improve on."""

from dataclasses import dataclass, field
from typing import Any

import torch

from gemm_suite.references.function import Function
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.core.problem import Device, Problem

from .public import describe


@dataclass(frozen=True)
class SeparateLaunches:
    """It reads the groups' sizes on the host, outside a capture, and so is not charged for that."""

    stage: Kernel
    _ends: list[int] = field(default_factory=list, compare=False)

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.stage.dtypes

    def plan(self, problem: Problem, device: Device) -> Function:
        one = Problem((problem.a, problem.b), problem.c)
        first = self.stage.plan(
            one.with_operands([x._replace(batch_dims=()) for x in one.operands]), device
        )

        def run(a: Any, b: Any, out: Any, offsets: Any = None) -> None:
            if offsets is not None:
                if not torch.cuda.is_current_stream_capturing():
                    self._ends[:] = offsets.clamp(0, len(a)).cummax(0).values.tolist()
                (*a, _), (*out, rest) = a.tensor_split(self._ends), out.tensor_split(self._ends)
                rest.zero_()
            for x, y, z in zip(a, b, out, strict=True):
                if len(x):
                    self.stage.plan(product_of(x, y, z), device).run({"a": x, "b": y, "out": z})

        return Function(f"{describe(first)}, for each product", run)

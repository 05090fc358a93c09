"""The public functions as contenders."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import torch

from gemm_suite.references.function import Function
from gemm_suite.triton_kernels import api as triton_api
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.functions.standalone import Planner, Standalone
from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device, Epilogue, Operand, Problem
from gemm_suite.triton_kernels.core.select.model import CostModel

from . import api as cuda_api

APIS = {"cuda": cuda_api.API, "triton": triton_api.API}
MODELLED: dict[str, Kernel] = {
    route.kernel.choose_config.name: route.kernel
    for api in APIS.values()
    for route in api.library.routes
    if isinstance(route.kernel.choose_config, CostModel)
}
"""The library's kernels whose config the cost model chooses, by the name of their prices."""


@dataclass(frozen=True)
class Public:
    """`matmul`, or for a problem with a bias, `linear`."""

    api: Api
    precision: str = "ieee"

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return tuple(DTYPE_NAMES) if self.precision == "ieee" else (torch.float32,)

    def plan(self, problem: Problem, device: Device) -> Function:
        if problem.a.dtype not in self.dtypes:
            raise ValueError(f"needs fp32 inputs, got {DTYPE_NAMES[problem.a.dtype]}")
        plan = self.api.library.choose(problem, device, self.precision, will_run=False)
        activation = problem.epilogue.activation

        def linear(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor, out: torch.Tensor) -> None:
            self.api.linear_op.prepared_for(a, b.T, bias, activation, False)(a, b.T, bias, out)

        matmul = functools.partial(self.api.matmul, precision=self.precision)
        config = f"{plan.kernel.name}: {plan.config}" + " (fallback)" * bool(plan.fallback)
        return Function(config, linear if problem.epilogue.bias else matmul)


class BiasAndGelu(Standalone[Planner]):
    """The benchmark's `linear`, of `a`, `b` and `bias`. It checks little, and needs an `out`."""

    def problem(self, *inputs: Any, out: torch.Tensor | None) -> Problem:
        a, b, bias = inputs
        return replace(
            product_of(a, b, out), epilogue=Epilogue(Operand.of("bias", bias), "gelu_tanh")
        )

"""The public functions as contenders."""

import functools
from dataclasses import dataclass

import torch

from gemm_suite.references.function import Function
from gemm_suite.triton_kernels import api as triton_api
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.plan import Kernel, Plan
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device, Problem
from gemm_suite.triton_kernels.core.select.model import CostModel

from . import api as cuda_api

APIS = {"cuda": cuda_api.API, "triton": triton_api.API}
MODELLED: dict[str, Kernel] = {
    route.kernel.choose_config.name: route.kernel
    for api in APIS.values()
    for route in api.library.routes
    if isinstance(route.kernel.choose_config, CostModel)
    and route.kernel.choose_config.name.endswith(f".{route.kernel.name}")
}
"""The library's kernels that the cost model has prices for, by the name of those."""


@dataclass(frozen=True)
class Public:
    """`matmul`."""

    api: Api
    precision: str = "ieee"

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return tuple(DTYPE_NAMES) if self.precision == "ieee" else (torch.float32,)

    def plan(self, problem: Problem, device: Device) -> Function:
        if problem.a.dtype not in self.dtypes:
            raise ValueError(f"needs fp32 inputs, got {DTYPE_NAMES[problem.a.dtype]}")
        plan = self.api.library.choose(problem, device, self.precision, will_run=False)
        return Function(
            describe(plan), functools.partial(self.api.matmul, precision=self.precision)
        )


@dataclass(frozen=True)
class PublicLaunches:
    """The launches of a function that has no `out=`, writing into a given one."""

    api: Api
    dtypes: tuple[torch.dtype, ...]

    def plan(self, problem: Problem, device: Device) -> Function:
        plan = self.api.library.choose(problem, device, will_run=False)
        return Function(describe(plan), lambda **x: plan.launch(x["out"].device).run(x))


def describe(plan: Plan) -> str:
    return f"{plan.kernel.name}: {plan.config}" + " (fallback)" * bool(plan.fallback)

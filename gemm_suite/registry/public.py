"""The public functions as contenders."""

import functools
from dataclasses import dataclass, replace

import torch

from gemm_suite.references.function import Function
from gemm_suite.triton_kernels import api as triton_api
from gemm_suite.triton_kernels.core.checks.arguments import Precision
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.plan import Kernel, Plan
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device, Problem
from gemm_suite.triton_kernels.core.select.library import Library
from gemm_suite.triton_kernels.core.select.model import CostModel

from . import api as cuda_api

_A100_SHARED_BYTES = 163 << 10

APIS = {"cuda": cuda_api.API, "triton": triton_api.API}
PRICED: dict[str, Kernel] = {
    route.kernel.choose_config.name: route.kernel
    for api in APIS.values()
    for route in api.library.routes
    if isinstance(route.kernel.choose_config, CostModel)
    and route.kernel.choose_config.name.endswith(f".{route.kernel.name}")
}
"""The library's kernels that the cost model has prices for, by the name of those."""
MODELLED = {name: kernel for name, kernel in PRICED.items() if kernel.needs.hopper_only}
FALLBACKS = {
    f"{backend}.{route.kernel.name}"
    for backend, api in APIS.items()
    for route in api.library.routes
    if route.is_fallback
}


def before_hopper(backend: str, device: Device) -> tuple[Library, Device]:
    """What an A100 would run, for a newer GPU. Triton would choose wgmma, so it is told of an older
    one. The CUDA kernels name their instructions, and are compiled for the GPU itself.
    """
    library = APIS[backend].library
    routes = [route for route in library.routes if not route.kernel.needs.hopper_only]
    older = replace(device, shared_bytes=min(device.shared_bytes, _A100_SHARED_BYTES))
    return replace(library, routes=routes), older if backend == "cuda" else replace(
        older, capability=80
    )


@dataclass(frozen=True)
class Public:
    """`matmul`."""

    api: Api
    precision: Precision = "ieee"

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
        return _launching(self.api.library.choose(problem, device, will_run=False))


@dataclass(frozen=True)
class Planned:
    """A plan that was made for the problem beforehand."""

    made: Plan
    dtypes = tuple(DTYPE_NAMES)

    def plan(self, problem: Problem, device: Device) -> Function:
        return _launching(self.made)


@dataclass(frozen=True)
class BeforeHopper:
    """`matmul` with the kernels for other GPUs."""

    backend: str
    dtypes = (torch.bfloat16, torch.float16)

    def plan(self, problem: Problem, device: Device) -> Function:
        if device.capability != 90:
            raise ValueError("is the same as matmul on this GPU")
        return _launching(_plan_before_hopper(self.backend, problem, device))


@functools.lru_cache(maxsize=8)
def _plan_before_hopper(backend: str, problem: Problem, device: Device) -> Plan:
    library, older = before_hopper(backend, device)
    return library.select(problem, older)


def _launching(plan: Plan) -> Function:
    return Function(describe(plan), lambda **x: plan.launch(x["out"].device).run(x))


def describe(plan: Plan) -> str:
    return f"{plan.kernel.name}: {plan.config}" + " (fallback)" * bool(plan.fallback)

"""Products with an epilogue as contenders. They check little, and need an `out`."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from gemm_suite.references import unfused
from gemm_suite.references.function import Function
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.functions.standalone import Planner, Standalone
from gemm_suite.triton_kernels.core.launch import Allocation
from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device, Epilogue, Operand, Problem

from .public import describe


def with_bias_and_gelu(problem: Problem) -> Problem:
    bias = Operand.dense("bias", problem.a.dtype, 1, problem.n)
    return replace(problem, epilogue=Epilogue(bias, "gelu_tanh"))


class BiasAndGelu(Standalone[Planner]):
    def problem(self, *inputs: Any, out: torch.Tensor | None) -> Problem:
        a, b, _ = inputs
        return with_bias_and_gelu(product_of(a, b, out))


class PlusResidual(Standalone[Planner]):
    def problem(self, *inputs: Any, out: torch.Tensor | None) -> Problem:
        a, b, residual = inputs
        epilogue = Epilogue(residual=Operand.of("residual", residual))
        return replace(product_of(a, b, out), epilogue=epilogue)


class SwiGlu(Standalone[Planner]):
    """Its `b` is both weights side by side, so that cuBLAS needs only one product."""

    def problem(self, *inputs: Any, out: torch.Tensor | None) -> Problem:
        a, b = inputs
        return product_of(a, b, out)


@dataclass(frozen=True)
class PublicLinear:
    """The launches of `linear`, or of `gated_linear`, writing into a given `out`."""

    api: Api
    is_gated: bool = False
    dtypes = tuple(DTYPE_NAMES)

    def plan(self, problem: Problem, device: Device) -> Function:
        if self.is_gated:
            half = problem.b._replace(cols=problem.c.cols)
            inputs = problem.a, half, half.named("up_weight")
            gated = Problem(inputs, problem.c, Epilogue(activation="silu"))
            plans = self.api.gated_linear_op.plans(gated, device, "ieee", will_run=False)
        else:
            plans = [self.api.library.choose(problem, device, will_run=False)]

        def run(**tensors: Any) -> None:
            if self.is_gated:
                tensors["b"], tensors["up_weight"] = tensors["b"].chunk(2, dim=1)
            for plan in plans:
                temporary = [Allocation.flat(plan.problem.c)] * (plan is not plans[-1])
                plan.launch(tensors["out"].device, temporary).run(tensors)

        return Function("; ".join(map(describe, plans)), run)


@dataclass(frozen=True)
class Unfused:
    """A plain stage, followed by a kernel that Inductor writes for the bias and GELU."""

    stage: Kernel

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.stage.dtypes

    def plan(self, problem: Problem, device: Device) -> Function:
        plan = self.stage.plan(replace(problem, epilogue=Epilogue()), device)

        def run(**tensors: Any) -> None:
            plan.run(tensors)
            unfused.apply_bias_and_gelu(tensors["out"], tensors["bias"])

        return Function(f"{describe(plan)}, then a compiled epilogue", run)

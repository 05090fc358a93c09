"""Products in FP8, and quantizing, as contenders."""

from dataclasses import dataclass
from typing import Any

import torch

from gemm_suite.references.function import Function
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.functions.standalone import (
    Planner,
    Standalone,
    StandaloneScaled,
)
from gemm_suite.triton_kernels.core.problem import Device, Operand, Problem, Quantization
from gemm_suite.triton_kernels.core.problem.fp8 import Block, shape_of_scales

from .public import describe

QUANTIZED = torch.float8_e4m3fn


class StandaloneFastScaled(StandaloneScaled[Planner]):
    fast_accum = True


class Quantizing(Standalone[Planner]):
    """Its `out` has three quarters of the bytes of a 16-bit `x`, so that a copy that fills it moves
    as many as quantizing does. That leaves its results at the start: see `results_in`.
    """

    def problem(self, *inputs: Any, out: Any) -> Problem:
        return Problem((Operand.of("x", *inputs),), Operand.of("out", out))


def results_in(out: torch.Tensor, shape: torch.Size, block: Block) -> tuple[Any, Any]:
    grid, rest = shape_of_scales(shape, block), out.view(-1).view(torch.uint8)
    q, scales = rest[: shape.numel()].view(QUANTIZED), rest[shape.numel() :]
    return q.view(shape), scales[: 4 * grid[0] * grid[1]].view(torch.float32).view(grid)


@dataclass(frozen=True)
class PublicQuantize:
    api: Api
    block: Block
    dtypes = (torch.bfloat16,)

    def plan(self, problem: Problem, device: Device) -> Function:
        library = self.api.library
        plan = library.plan(
            library.quantize, Quantization.of(problem.a, self.block, QUANTIZED), device
        )

        def run(x: torch.Tensor, out: torch.Tensor) -> None:
            q, scale = results_in(out, x.shape, self.block)
            plan.launch(x.device).run({"x": x, "out": q, "scale": scale})

        return Function(describe(plan), run)

"""A `.cu` file as a GEMM, and the ways in which such files take their operands."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from gemm_suite.triton_kernels.common.config import ceil_div
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.problem import Problem
from gemm_suite.triton_kernels.common.stage import Call, StageGemm

from .arguments import matrix, output, plain, tensor_map
from .driver import Argument, Function, Launch
from .stage_source import StageSource, load

_ROWS_PER_WARP = 16


def pointers(call: Call) -> list[Argument]:
    a, b = matrix(call.a, call.problem.a_transposed), matrix(call.b, call.problem.b_transposed)
    return [a, b, output(call)]


def tma_loads(call: Call) -> list[Argument]:
    return [*_slab_maps(call), output(call), plain(call.problem.k)]


def tma_loads_and_stores(call: Call) -> list[Argument]:
    sizes = map(plain, (call.problem.m, call.problem.n, call.problem.k))
    return [*_slab_maps(call), tensor_map(call.out, _ROWS_PER_WARP), *sizes]


def tma_loads_and_fused_stores(call: Call) -> list[Argument]:
    preactivation = tensor_map(call.fusion.preactivation, _ROWS_PER_WARP)
    return [*tma_loads_and_stores(call), preactivation, matrix(call.fusion.bias)]


def _slab_maps(call: Call) -> list[Argument]:
    """The boxes that hopper_slabs.cuh loads. The blocks of a cluster each load a part of B's."""
    config, problem = call.config, call.problem
    a_rows = config.bk if problem.a_transposed else config.bm
    b_rows = (config.bn if problem.b_transposed else config.bk) // config.cluster
    return [
        tensor_map(call.a, a_rows, problem.a_transposed),
        tensor_map(call.b, b_rows, problem.b_transposed),
    ]


@dataclass(frozen=True)
class CudaGemm(StageGemm):
    stem: str
    """The source is `cuda_src/<folder>/<stem>.cu`."""
    arguments: Callable[[Call], list[Argument]] = pointers
    folder: str = "gemm"

    def source(self, problem: Problem, device: Device) -> StageSource:
        config, form = self.choose_config(problem, device), replace(problem, m=0, n=0, k=0)
        return StageSource(f"{self.folder}/{self.stem}.cu", config, form)

    def functions(self, call: Call) -> list[Function]:
        return load(self.source(call.problem, call.device), call.device, call.a.device)

    def launches(self, call: Call) -> list[Launch]:
        arguments = [*self.arguments(call), *map(plain, call.workspace)]
        return [Launch(self.functions(call)[0], call.blocks, arguments, call.config.cluster)]


class CudaSplitK(CudaGemm):
    def launches(self, call: Call) -> list[Launch]:
        (_, add_partials), (partials,) = self.functions(call), call.workspace
        assert isinstance(partials, torch.Tensor)
        blocks = ceil_div(partials[0].numel(), 4 * add_partials.threads)
        arguments = [plain(partials), output(call), plain(len(partials))]
        return [*super().launches(call), Launch(add_partials, blocks, arguments)]

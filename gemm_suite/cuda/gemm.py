"""A `.cu` file as a GEMM, and the ways in which such files take their operands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from gemm_suite.triton_kernels.common.config import Config, ceil_div
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.layout import ROW_ALIGNMENT
from gemm_suite.triton_kernels.common.partition import Terms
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


def tma_loads_and_either_stores(call: Call) -> list[Argument]:
    by_tma = call.problem.aligned_output and call.out.itemsize == 2
    outputs = (call.out, call.fusion.preactivation) if by_tma else (None, None)
    return [*tma_loads(call), *(tensor_map(x, _ROWS_PER_WARP) for x in outputs)]


def _slab_maps(call: Call) -> list[Argument]:
    """The boxes that hopper_slabs.cuh loads. Blocks that share a slab each load a part."""
    config, problem = call.config, call.problem
    a_rows = (config.bk if problem.a_transposed else config.bm) // config.cluster_n
    b_rows = (config.bn if problem.b_transposed else config.bk) // config.cluster_m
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
        config = self.choose_config(problem, device)
        return StageSource(f"{self.folder}/{self.stem}.cu", config, problem.form())

    def functions(self, call: Call) -> list[Function]:
        return load(self.source(call.problem, call.device), call.device, call.a.device)

    def launches(self, call: Call) -> list[Launch]:
        return [self.launch(call, [*self.arguments(call), *map(plain, call.workspace)])]

    def launch(self, call: Call, arguments: list[Argument]) -> Launch:
        function, config = self.functions(call)[0], call.config
        return Launch(function, call.blocks, arguments, config.cluster, config.dependent_launch)

    def pad(self, x: torch.Tensor, out: torch.Tensor, transposed: bool, device: Device) -> Launch:
        (function,) = load(pad_source(x.dtype, device), device, x.device)
        return _elementwise(function, (x, out), transposed, device.has_dependent_launch)


def pad_source(dtype: torch.dtype, device: Device) -> StageSource:
    config = Config(bm=1, bn=1, warps=8, dependent_launch=device.has_dependent_launch)
    return StageSource("pad.cu", config, Problem(0, 0, 0, dtype, dtype))


def _elementwise(
    function: Function, tensors: Sequence[torch.Tensor], transposed: bool, dependent: bool
) -> Launch:
    """A kernel with a thread for each 16 bytes of the last of some matrices of one layout."""
    lines, length = tensors[-1].shape[:: -1 if transposed else 1]
    threads = lines * ceil_div(length * tensors[-1].itemsize, ROW_ALIGNMENT)
    arguments = [matrix(x, transposed) for x in tensors]
    return Launch(function, ceil_div(threads, function.threads), arguments, dependent=dependent)


class CudaClusterSplitK(CudaGemm):
    def launch(self, call: Call, arguments: list[Argument]) -> Launch:
        blocks = call.config.cluster * call.config.splits
        return replace(super().launch(call, arguments), cluster_size=blocks)


class CudaSplitK(CudaGemm):
    def source(self, problem: Problem, device: Device) -> StageSource:
        """Any number of splits runs one binary."""
        source = super().source(problem, device)
        return replace(source, config=replace(source.config, splits=1))

    def launches(self, call: Call) -> list[Launch]:
        (_, add_partials), (partials,) = self.functions(call), call.workspace
        assert isinstance(partials, torch.Tensor)
        blocks = ceil_div(partials[0].numel(), 4 * add_partials.threads)
        arguments = [plain(partials), output(call), plain(len(partials))]
        add = Launch(add_partials, blocks, arguments, dependent=call.config.dependent_launch)
        return [*super().launches(call), add]


class CudaSplitPrecision(CudaGemm):
    def launches(self, call: Call) -> list[Launch]:
        (_, split), dependent = self.functions(call), call.config.dependent_launch
        splits = [_elementwise(split, *operand, dependent) for operand in Terms.by_operand(call)]
        maps = [m for a, b in Terms.by_size(call) for m in _slab_maps(replace(call, a=a, b=b))]
        return [*splits, self.launch(call, [*maps, output(call), plain(call.problem.k)])]

"""A `.cu` file as a GEMM, and the ways in which such files take their operands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import triton

from gemm_suite.triton_kernels.common.config import Config
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.gemm import TiledGemm
from gemm_suite.triton_kernels.common.layout import as_stored, is_transposed
from gemm_suite.triton_kernels.common.problem import Problem

from .arguments import matrix, plain, tensor_map
from .driver import Function
from .stage_source import StageSource, load

Arguments = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, Config], list[object]]

_ROWS_PER_WARP = 16


def row_major_pointers(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> list[object]:
    return [matrix(a), matrix(b), matrix(out)]


def pointers(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config) -> list[object]:
    return [matrix(a), matrix(as_stored(b)), matrix(out)]


def tma_loads(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config) -> list[object]:
    return [*_slab_maps(a, b, config), matrix(out), plain(a.shape[1])]


def tma_loads_and_stores(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> list[object]:
    sizes = map(plain, (*out.shape, a.shape[1]))
    return [*_slab_maps(a, b, config), tensor_map(out, _ROWS_PER_WARP), *sizes]


def _slab_maps(a: torch.Tensor, b: torch.Tensor, config: Config) -> list[object]:
    """The boxes that hopper_slabs.cuh loads. The blocks of a cluster each load a part of B's."""
    b_rows = (config.bn if is_transposed(b) else config.bk) // config.cluster
    return [tensor_map(a, config.bm), tensor_map(as_stored(b), b_rows)]


@dataclass(frozen=True)
class CudaGemm(TiledGemm):
    stem: str
    """The source is `cuda_src/gemm/<stem>.cu`."""
    arguments: Arguments

    def source(self, problem: Problem, device: Device) -> StageSource:
        config = self.choose_config(problem, device)
        form = problem.dtype, problem.out_dtype, problem.b_transposed
        return StageSource(f"gemm/{self.stem}.cu", config, *form)

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        problem = Problem.of(a, b, out)
        source = self.source(problem, device)
        config, (kernel, *further) = source.config, load(source, device, a.device)
        workspace = self.partition.workspace(problem, config, device, out)
        arguments = [*self.arguments(a, b, out, config), *map(plain, workspace)]
        kernel.launch(self.partition.blocks(problem, config, device), arguments, config.cluster)
        self.finish(further, workspace, out)

    def finish(self, kernels: list[Function], workspace: Any, out: torch.Tensor) -> None:
        """Launch the file's other kernels, if it has any."""


class CudaSplitK(CudaGemm):
    def finish(self, kernels: list[Function], workspace: Any, out: torch.Tensor) -> None:
        (add_partials,), (partials,) = kernels, workspace
        blocks = triton.cdiv(partials[0].numel(), 4 * add_partials.threads)
        add_partials.launch(blocks, [plain(partials), matrix(out), plain(len(partials))])

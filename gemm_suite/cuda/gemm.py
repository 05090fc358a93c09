"""A `.cu` file as a GEMM, and the ways in which such files take their operands."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.common.config import Config
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.gemm import TiledGemm
from gemm_suite.triton_kernels.common.layout import as_stored, is_transposed
from gemm_suite.triton_kernels.common.problem import Problem

from .arguments import matrix, tensor_map
from .driver import Function
from .nvrtc import Binary, compile_source
from .sources import CUDA_TYPES, Source

Arguments = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, Config], list[object]]
Defines = tuple[tuple[str, object], ...]

_ROWS_PER_WARP = 16


def row_major_pointers(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> list[object]:
    return [matrix(a), matrix(b), matrix(out)]


def pointers(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config) -> list[object]:
    return [matrix(a), matrix(as_stored(b)), matrix(out)]


def tma_loads(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config) -> list[object]:
    return [*_slab_maps(a, b, config), matrix(out), ctypes.c_int32(a.shape[1])]


def tma_loads_and_stores(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> list[object]:
    sizes = map(ctypes.c_int32, (*out.shape, a.shape[1]))
    return [*_slab_maps(a, b, config), tensor_map(out, _ROWS_PER_WARP), *sizes]


def _slab_maps(a: torch.Tensor, b: torch.Tensor, config: Config) -> list[object]:
    """The boxes that hopper_slabs.cuh loads."""
    b_rows = config.bn if is_transposed(b) else config.bk
    return [tensor_map(a, config.bm), tensor_map(as_stored(b), b_rows)]


@dataclass(frozen=True)
class CudaGemm(TiledGemm):
    stem: str
    """The source is `cuda_src/gemm/<stem>.cu`."""
    arguments: Arguments

    def compile(self, problem: Problem, device: Device) -> Binary:
        config = self.choose_config(problem, device)
        return _compile(self.stem, self._defines(problem, config), device)

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        problem = Problem.of(a, b, out)
        config = self.choose_config(problem, device)
        function = _load(self.stem, self._defines(problem, config), device, a.device)
        function.launch(self.blocks(problem, config, device), self.arguments(a, b, out, config))

    def _defines(self, problem: Problem, config: Config) -> Defines:
        """The macros that config.cuh reads."""
        types = {"IN": CUDA_TYPES[problem.dtype], "OUT": CUDA_TYPES[problem.out_dtype]}
        values = {**types, **self.constants(problem, config)}
        return tuple((f"CONFIG_{name}", value) for name, value in values.items())


def _compile(stem: str, defines: Defines, device: Device) -> Binary:
    return compile_source(Source.read(f"gemm/{stem}.cu"), device.arch, dict(defines))


@functools.cache
def _load(stem: str, defines: Defines, device: Device, ordinal: torch.device) -> Function:
    """`ordinal` is in the key because two like GPUs still have a context each."""
    return Function(_compile(stem, defines, device), device)

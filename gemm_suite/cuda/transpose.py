"""A `.cu` file as a transpose."""

from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.problem import Problem
from gemm_suite.triton_kernels.common.transpose import TiledTranspose

from .arguments import matrix
from .driver import Launch
from .stage_source import StageSource, load


@dataclass(frozen=True)
class CudaTranspose(TiledTranspose):
    stem: str
    """The source is `cuda_src/transpose/<stem>.cu`."""

    def source(self, dtype: torch.dtype, device: Device) -> StageSource:
        form = Problem(0, 0, 0, dtype, dtype)
        return StageSource(f"transpose/{self.stem}.cu", self.config(dtype, device), form)

    def plan(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> Launch:
        source = self.source(x.dtype, device)
        (kernel,) = load(source, device, x.device)
        blocks, dependent = source.config.tile_count(*x.shape), source.config.dependent_launch
        return Launch(kernel, blocks, [matrix(x), matrix(out)], dependent=dependent)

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

    def source(self, dtype: torch.dtype) -> StageSource:
        form = Problem(0, 0, 0, dtype, dtype)
        return StageSource(f"transpose/{self.stem}.cu", self.choose_config(dtype), form)

    def plan(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> Launch:
        source = self.source(x.dtype)
        (kernel,) = load(source, device, x.device)
        return Launch(kernel, source.config.tile_count(*x.shape), [matrix(x), matrix(out)])

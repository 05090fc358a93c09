"""The public `matmul` as a contender."""

from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.common.api import Api
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.dispatch import decide
from gemm_suite.triton_kernels.common.gemm import Gemm


@dataclass(frozen=True)
class PublicGemm(Gemm):
    api: Api

    def why_unsupported(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None, device: Device
    ) -> str | None:
        out_dtype = a.dtype if out is None else out.dtype
        try:
            decide(self.api.eager.routes, a, b, out, out_dtype, "ieee", device)
        except ValueError as error:
            return str(error)
        return None

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        self.api.matmul(a, b, out=out)

    def describe(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        choice = self.api.explain(a, b, out=out)
        return f"{choice.stage}: {choice.config}"

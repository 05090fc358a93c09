"""The public functions as contenders."""

import functools
from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.common.api import Api
from gemm_suite.triton_kernels.common.device import Device, describe_device
from gemm_suite.triton_kernels.common.dispatch import decide
from gemm_suite.triton_kernels.common.gemm import Gemm
from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES


@dataclass(frozen=True)
class PublicGemm(Gemm):
    api: Api
    precision: str = "ieee"

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return super().dtypes if self.precision == "ieee" else (torch.float32,)

    def why_unsupported(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None, device: Device
    ) -> str | None:
        if a.dtype not in self.dtypes:
            return f"needs fp32 inputs, got {DTYPE_NAMES[a.dtype]}"
        return _why_no_route(self.api, a.dtype, device)

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        self.api.matmul(a, b, out=out, precision=self.precision)

    def describe(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        choice = self.api.explain(a, b, out=out, precision=self.precision)
        return f"{choice.stage}: {choice.config}"


@dataclass(frozen=True)
class PublicLinear:
    """`linear` with bias and the tanh form of GELU, into the benchmark's own output."""

    api: Api
    dtypes = tuple(DTYPE_NAMES)

    def why_not(self, *inputs: torch.Tensor, out: torch.Tensor) -> str | None:
        return _why_no_route(self.api, out.dtype, describe_device(out.device))

    def describe(
        self,
        x: torch.Tensor,
        w: torch.Tensor,
        bias: torch.Tensor,
        out: torch.Tensor,
        device: Device,
    ) -> str:
        return PublicGemm(self.api).describe(x, w.T, out, device)

    def __call__(
        self, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor, *, out: torch.Tensor
    ) -> torch.Tensor:
        return self.api.eager.linear(x, w, bias, "gelu_tanh", False, out)[0]


@functools.cache
def _why_no_route(api: Api, dtype: torch.dtype, device: Device) -> str | None:
    """Sizes and strides are never the reason: what a kernel cannot read is copied."""
    x = torch.empty(1, 1, dtype=dtype, device="meta")
    try:
        decide(api.eager.routes, x, x, None, dtype, "ieee", device)
    except ValueError as error:
        return str(error)
    return None

"""The libraries' transposes, and plain copies, which are the ceiling for any transpose."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

from gemm_suite.cuda.errors import DriverError
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.layout import pitch
from gemm_suite.triton_kernels.common.transpose import Transpose

_AS_IS, _TRANSPOSED = 0, 1  # cublasOperation_t


@dataclass(frozen=True)
class TorchMove(Transpose):
    call: str
    move: Callable[[torch.Tensor, torch.Tensor], object]

    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        self.move(x, out)

    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return self.call


TORCH_TRANSPOSE = TorchMove("out.copy_(x.T)", lambda x, out: out.copy_(x.T))

# A graph may hand a memcpy to the copy engines, so a kernel that copies is tried as well.
COPIES = (
    TorchMove("memcpy", lambda x, out: out.view(x.shape).copy_(x)),
    TorchMove("element-wise kernel", lambda x, out: torch.mul(x, 1, out=out.view(x.shape))),
)


class CublasGeam(Transpose):
    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return (torch.float32,)

    def why_unsupported(self, x: torch.Tensor, out: torch.Tensor | None) -> str | None:
        if x.dtype != torch.float32:
            return "needs fp32: cuBLAS has no 16-bit geam"
        return super().why_unsupported(x, out)

    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        # torch's handle, which is bound to the current stream. To cuBLAS, a row is a column.
        handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
        one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
        source, target = (
            (ctypes.c_void_p(t.data_ptr()), ctypes.c_int64(pitch(t))) for t in (x, out)
        )
        sizes = map(ctypes.c_int64, x.shape)
        if status := _geam()(
            handle, _TRANSPOSED, _AS_IS, *sizes, one, *source, zero, *target, *target
        ):
            raise DriverError(f"cublasSgeam failed with status {status}")

    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return "cublasSgeam"


@functools.cache
def _geam() -> Any:
    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path).cublasSgeam_64

"""CuTe transposes, each in several configurations. The benchmark times the fastest for a shape."""

import ctypes
from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.layout import pitch
from gemm_suite.triton_kernels.common.transpose import Transpose

from .nvcc import Build, why_cannot_build

_KINDS = ("naive", "shared", "swizzled")


class _Call(ctypes.Structure):
    """The `Call` of cute_transpose.cu."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("x", "out")),
        *((name, ctypes.c_int64) for name in ("x_pitch", "out_pitch")),
        *((name, ctypes.c_int32) for name in ("rows", "cols", "kind")),
        ("stream", ctypes.c_void_p),
    )


@dataclass(frozen=True)
class CuteTranspose(Transpose):
    kind: str
    side: int
    threads: int

    def why_unsupported(self, x: torch.Tensor, out: torch.Tensor | None) -> str | None:
        return super().why_unsupported(x, out) or why_cannot_build()

    def build(self, dtype: torch.dtype, device: Device) -> Build:
        """One build holds all three kinds."""
        bits = 8 * dtype.itemsize
        defines = {"BITS": bits, "SIDE": self.side, "THREADS": self.threads}
        return Build.of("cute_transpose", device, defines, f"{bits}-bit transposes, {self._tile()}")

    def run(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        call = _Call(
            *(x.data_ptr(), out.data_ptr(), pitch(x), pitch(out), *x.shape),
            _KINDS.index(self.kind),
            torch.cuda.current_stream().cuda_stream,
        )
        self.build(x.dtype, device).call("run_transpose", call)

    def describe(self, x: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return self._tile()

    def _tile(self) -> str:
        return f"{self.side}x{self.side}, {self.threads} threads"


CANDIDATES = {
    kind: (CuteTranspose(kind, side=64, threads=256), CuteTranspose(kind, side=64, threads=128))
    for kind in _KINDS
}

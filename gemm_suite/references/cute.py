"""CuTe transposes, each in several configurations. The benchmark times the fastest for a shape."""

import ctypes
import functools
from dataclasses import dataclass

from gemm_suite.triton_kernels.core.plan.needs import DATA_MOVEMENT
from gemm_suite.triton_kernels.core.problem import Device, Problem

from .nvcc import Build, BuiltCall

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
class CuteTranspose:
    kind: str
    side: int
    threads: int
    dtypes = DATA_MOVEMENT.dtypes

    def plan(self, problem: Problem, device: Device) -> BuiltCall:
        """One build holds all three kinds."""
        x, out = DATA_MOVEMENT.accept(problem, device).operands
        bits, tile = 8 * x.dtype.itemsize, f"{self.side}x{self.side}, {self.threads} threads"
        defines = {"BITS": bits, "SIDE": self.side, "THREADS": self.threads}
        build = Build.of("cute_transpose", device, defines, f"{bits}-bit transposes, {tile}")
        sizes = {"x_pitch": x.pitch, "out_pitch": out.pitch, "rows": x.rows, "cols": x.cols}
        struct = functools.partial(_Call, kind=_KINDS.index(self.kind), **sizes)
        return BuiltCall(tile, build, "run_transpose", struct)


CANDIDATES = {
    kind: (CuteTranspose(kind, side=64, threads=256), CuteTranspose(kind, side=64, threads=128))
    for kind in _KINDS
}

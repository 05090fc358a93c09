"""CUTLASS in FP8 on Hopper, in several configurations. The benchmark times the fastest."""

import ctypes
from dataclasses import dataclass, replace
from typing import Any

import torch

from gemm_suite.triton_kernels.core.plan.needs import TMA_FP8
from gemm_suite.triton_kernels.core.problem import Device, Operand

from .cutlass import TYPES, Call
from .nvcc import Build, BuiltCall

_NEEDS = replace(TMA_FP8, dtypes=(torch.float8_e4m3fn,), aligned_output=True)


class _ScaledCall(Call):
    _fields_ = (("scale_a", ctypes.c_void_p), ("scale_b", ctypes.c_void_p))


@dataclass(frozen=True)
class CutlassFp8:
    tile: tuple[int, int]
    cluster: tuple[int, int]
    max_swizzle: int
    raster_along_m: bool
    dtypes = _NEEDS.dtypes

    def plan(self, asked: Any, device: Device) -> BuiltCall:
        problem: Any = _NEEDS.accept(asked, device)
        (bm, bn), (down, across), (a, b, c, scale_a, scale_b) = (
            self.tile,
            self.cluster,
            problem.operands,
        )
        if problem.k % 16 or (problem.scheme != "tensor" and problem.m % 4):
            raise ValueError("needs K to be a multiple of 16, and with many scales M one of 4")
        if problem.scheme != "tensor" and not _has_no_gaps(scale_a, scale_b):
            raise ValueError("needs scales without gaps, and block scales transposed")
        # A second set of accumulators does not fit beside the largest tile's, but with block
        # scales CUTLASS works through a tall tile in parts.
        if problem.promotes and bm * bn > 128 * 128 and (problem.scheme != "block" or bn > 128):
            raise ValueError("needs fast_accum for this tile")

        names = "ROW_WISE", "BLOCK_WISE", "PROMOTES", "B_TRANSPOSED"
        defines = {name: problem.constants()[name] for name in names}
        defines |= {"IN": "cutlass::float_e4m3_t", "OUT": TYPES[c.dtype]}
        defines |= {"OUT_VECTOR": 16 // c.dtype.itemsize, "BM": bm, "BN": bn}
        defines |= {"CLUSTER_M": down, "CLUSTER_N": across}
        built = f"cooperative {bm}x{bn}x128, cluster {down}x{across}"
        sizes = a.pitch, b.pitch, c.pitch, problem.m, problem.n, problem.k
        scheduling = device.sm_count, self.max_swizzle, self.raster_along_m
        return BuiltCall(
            f"{built}, swizzle {self.max_swizzle} along {'M' if self.raster_along_m else 'N'}",
            Build.of("cutlass_fp8", device, defines, f"e4m3 {problem.kind}, {built}"),
            "run_gemm",
            lambda a, b, out, scale_a, scale_b, stream: _ScaledCall(
                a, b, out, *sizes, *scheduling, stream, scale_a, scale_b
            ),
        )


def _has_no_gaps(*scales: Operand) -> bool:
    """They are column-major, and aligned."""
    return all(
        not x.offset
        and (x.rows == 1 or x.strides[0] == 1)
        and (x.cols == 1 or x.strides[1] == x.rows)
        for x in scales
    )


CANDIDATES = tuple(
    CutlassFp8(tile, cluster, swizzle, along_m)
    for tile, cluster in (((128, 128), (2, 1)), ((256, 128), (1, 2)), ((128, 256), (2, 1)))
    for swizzle in (8, 4, 2, 1)
    for along_m in (False, True)
)

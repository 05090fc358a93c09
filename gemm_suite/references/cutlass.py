"""CUTLASS kernels, each in several configurations. The benchmark times the fastest for a shape."""

import ctypes
from dataclasses import dataclass, replace

import torch

from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.plan.needs import CP_ASYNC, FP32, TMA_LOADS_AND_STORES, Needs
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, VECTOR_BYTES, Device, Problem

from .nvcc import Build, BuiltCall

TYPES = {
    torch.bfloat16: "cutlass::bfloat16_t",
    torch.float16: "cutlass::half_t",
    torch.float32: "float",
}


class Call(ctypes.Structure):
    """The `Call` of cutlass_call.cuh."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("a", "b", "c")),
        *((name, ctypes.c_int64) for name in ("a_pitch", "b_pitch", "c_pitch")),
        *((name, ctypes.c_int32) for name in ("m", "n", "k")),
        *((name, ctypes.c_int32) for name in ("sm_count", "max_swizzle", "raster_along_m")),
        ("stream", ctypes.c_void_p),
    )


class _SplitCall(Call):
    """A kernel that does not split K reads only the `Call`."""

    _fields_ = (("partials", ctypes.c_void_p), ("splits", ctypes.c_int32))


@dataclass(frozen=True)
class CutlassGemm:
    needs: Needs
    config: Config
    schedule: str
    """`cooperative` or `pingpong` for the sm_90 kernels, or `sm80` or `simt`."""
    cluster: tuple[int, int] = (1, 1)
    # These two are run-time arguments, and need no build of their own.
    max_swizzle: int = 1
    raster_along_m: bool = False
    out_vector: int | None = None
    """The elements in one store, if not those of 16 bytes."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.needs.dtypes

    def plan(self, problem: Problem, device: Device) -> BuiltCall:
        problem, config = self.needs.accept(problem, device), self.config
        config.require_fit(problem, device, problem.itemsize)
        (a, b, c), vector = problem.operands, VECTOR_BYTES // problem.itemsize
        if self.needs.aligned_inputs and (problem.k % vector or problem.n % vector):
            raise ValueError(
                f"needs N and K to be multiples of {vector}, got {problem.n} and {problem.k}"
            )

        useful = min(4 * device.sm_count // config.tile_count(problem), problem.k // config.bk)
        if config.splits > max(useful, 1):
            raise ValueError("has too many tiles, or too short a K, for so many splits")

        defines = {
            "IN": TYPES[a.dtype],
            "OUT": TYPES[c.dtype],
            "OUT_VECTOR": self.out_vector or VECTOR_BYTES // c.dtype.itemsize,
            "B_TRANSPOSED": int(b.transposed),
            "BM": config.bm,
            "BN": config.bn,
            "BK": config.bk,
        }
        built, order = f"{self.schedule} {config.bm}x{config.bn}x{config.bk}", ""
        if self.needs.hopper_only:
            (down, across), stem = self.cluster, "cutlass_sm90"
            defines |= {
                "CLUSTER_M": down,
                "CLUSTER_N": across,
                "PINGPONG": int(self.schedule == "pingpong"),
            }
            built += f", cluster {down}x{across}"
            order = f", swizzle {self.max_swizzle} along {'M' if self.raster_along_m else 'N'}"
        else:
            defines |= {
                "STAGES": config.stages,
                "WARPS": config.warps,
                "IS_SPLIT": int(config.splits > 1),
            }
            built, stem = f"{built}, {config.stages} stages", f"cutlass_{self.schedule}"
            built += ", split-K" * (config.splits > 1)
            order = f" in {config.splits}" * (config.splits > 1)
        sizes = a.pitch, b.pitch, c.pitch, problem.m, problem.n, problem.k
        scheduling = device.sm_count, self.max_swizzle, self.raster_along_m
        return BuiltCall(
            built + order,
            Build.of(stem, device, defines, f"{DTYPE_NAMES[a.dtype]} {built}"),
            "run_gemm",
            lambda a, b, out, stream, partials=0: _SplitCall(
                a, b, out, *sizes, *scheduling, stream, partials, config.splits
            ),
            (config.splits > 1) * config.splits * problem.m * problem.n,
        )


def _sm90(schedule: str, bm: int, bn: int, cluster: tuple[int, int]) -> list[CutlassGemm]:
    """One build under each tile order. CUTLASS picks the pipeline depth itself."""
    config = Config(bm, bn, bk=64, warps=8)
    return [
        CutlassGemm(TMA_LOADS_AND_STORES, config, schedule, cluster, swizzle, along_m)
        for swizzle in (8, 4, 2, 1)
        for along_m in (False, True)
    ]


def sm80(config: Config, out_vector: int | None = None) -> CutlassGemm:
    return CutlassGemm(
        replace(CP_ASYNC, aligned_output=True), config, "sm80", out_vector=out_vector
    )


def _simt(config: Config) -> CutlassGemm:
    return CutlassGemm(replace(FP32, min_capability=80, takes_transposed_b=True), config, "simt")


CANDIDATES: dict[str, tuple[CutlassGemm, ...]] = {
    "cooperative": (
        *_sm90("cooperative", 128, 256, (2, 1)),
        *_sm90("cooperative", 256, 128, (1, 2)),
        *_sm90("cooperative", 128, 192, (2, 1)),
        *_sm90("cooperative", 128, 128, (2, 1)),
        *_sm90("cooperative", 128, 64, (1, 1)),
    ),
    "pingpong": (
        *_sm90("pingpong", 128, 192, (2, 1)),
        *_sm90("pingpong", 128, 128, (1, 2)),
        *_sm90("pingpong", 64, 128, (1, 1)),
        *_sm90("pingpong", 64, 32, (1, 1)),
    ),
    "sm80": (
        sm80(Config(256, 128, 32, warps=8, stages=4)),
        sm80(Config(128, 256, 64, warps=8, stages=3)),
        sm80(Config(256, 128, 64, warps=8, stages=3)),
        sm80(Config(128, 128, 32, warps=4, stages=4)),
        sm80(Config(128, 128, 64, warps=4, stages=3)),
        *(
            sm80(Config(bm, bn, 64, warps=4, stages=stages, splits=splits))
            for bm, bn, stages in ((128, 64, 4), (64, 128, 4), (64, 64, 4), (32, 64, 6))
            for splits in (1, 2, 4, 8, 16, 32)
        ),
        *(sm80(Config(128, 128, 64, warps=4, stages=3, splits=x)) for x in (2, 4, 8, 16, 32)),
    ),
    "simt": (
        _simt(Config(256, 128, 8, warps=8, stages=4)),
        _simt(Config(128, 256, 8, warps=8, stages=4)),
        _simt(Config(128, 128, 8, warps=8, stages=4)),
        _simt(Config(64, 64, 8, warps=2, stages=5)),
    ),
}
"""The first of each suits large shapes, and is the one that a plain call runs."""

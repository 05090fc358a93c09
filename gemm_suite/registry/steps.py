"""Each stage as a step from an earlier one: the shape that it is for, and why its config differs.

A test fails on a difference that is not explained here. Where a stage is also retuned, the
benchmark has a row `<stage>_untuned`, which shows what the idea gains alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from gemm_suite.triton_kernels.core.plan import Config, Kernel
from gemm_suite.triton_kernels.core.problem import Device, Problem

from .stages import GEMM_STAGES, TRANSPOSES

UNTUNED = "_untuned"
CUBE, LARGE_CUBE, MATRIX = (4096, 4096, 4096), (8192, 8192, 8192), (8192, 8192)
SHORT_K = (8192, 3072, 768)
DEEP_FP8 = (4096, 4096, 14336)  # so that the error shows
BATCH, EXPERTS = (96, 1024, 1024, 64), (64, 16384, 1408, 2048)
_FEW_ROWS, _FEW_WAVES = (16, 4096, 14336), (3072,) * 3


@dataclass(frozen=True)
class Change:
    """Of some fields of a `Config`, whose names are separated by spaces."""

    why: str
    both: str = ""
    cuda: str = ""
    triton: str = ""

    def fields(self, backend: str) -> list[str]:
        return f"{self.both} {getattr(self, backend)}".split()


_NONE = Change("")


@dataclass(frozen=True)
class Step:
    after: str
    needs: Change = _NONE
    """What the idea itself changes."""
    retunes: Change = _NONE
    shape: tuple[int, ...] = CUBE
    op: str = "matmul"
    baseline: str = ""
    """The row to compare it with, if the earlier stage cannot do this operation by itself."""


_DEEPER = "there is room for a deeper ring"

STEPS: Mapping[str, Step] = {
    "coalesced": Step(
        "naive", retunes=Change("with 32 columns, a warp reads one whole line", "bm bn warps")
    ),
    "shared_tiling": Step(
        "coalesced",
        Change("slabs have a depth", "bk"),
        Change("a square tile shares more", triton="bm warps"),
    ),
    "register_tile_1d": Step(
        "shared_tiling",
        Change("a thread has 16 elements", "bm bn warps"),
        Change("a larger tile has enough to do in a shallower step", "bk"),
    ),
    "register_tile_2d": Step(
        "register_tile_1d",
        Change("a thread's tile gets wider", "bn warps", cuda="bm"),
        Change("deeper steps need fewer barriers", "bk"),
    ),
    "vectorized": Step(
        "register_tile_2d",
        retunes=Change(
            "CUDA's threads can now take 8 columns, and Gluon's hold a whole step's factors",
            cuda="warps",
            triton="bk",
        ),
    ),
    "warp_tiled": Step(
        "vectorized",
        Change("the second buffer", "stages"),
        Change("one block now keeps an SM busy, so it can be large", "bn", triton="bm warps"),
    ),
    "pipelined": Step(
        "warp_tiled",
        Change("the ring and the switches", "stages hilbert", cuda="partial_barriers"),
        Change(
            "CUDA's ring takes shallower steps, and plain Triton spills with the large tile",
            "bk",
            triton="bm bn warps",
        ),
    ),
    "wmma": Step(
        "pipelined",
        Change(
            "another type, which starts again from the plainest loop",
            "bk stages hilbert",
            cuda="bn warps partial_barriers",
            triton="bm",
        ),
    ),
    "mma_sync": Step("wmma", retunes=Change("shorter plain rows conflict less", triton="bk")),
    "swizzled_shared": Step(
        "mma_sync", retunes=Change("longer rows no longer conflict, and need fewer barriers", "bk")
    ),
    "double_buffered": Step(
        "swizzled_shared",
        Change("the second buffer", "stages"),
        Change("one block now keeps an SM busy, so it can be large", "bn warps"),
    ),
    "multistage": Step(
        "double_buffered",
        Change("a third slot; only the next stage reads `group_m`", "stages group_m"),
        Change("the tile is turned, as CUTLASS's is", "bm bn"),
    ),
    "swizzled_order": Step("multistage", shape=LARGE_CUBE),
    "hilbert_order": Step("swizzled_order", shape=LARGE_CUBE),
    "tma_wgmma": Step(
        "swizzled_order",
        Change("a warpgroup takes 64 rows, and a band stays as high", cuda="bm bn group_m"),
        Change(_DEEPER, triton="stages"),
    ),
    "warp_specialized": Step(
        "tma_wgmma", retunes=Change("it takes CUDA's config", triton="bm bn stages group_m")
    ),
    "persistent": Step("warp_specialized"),
    "multicast": Step(
        "persistent",
        Change("the cluster; Gluon counts a band in pairs", "cluster_m", triton="group_m"),
        Change(_DEEPER, "stages"),
    ),
    "split_k": Step(
        "persistent",
        Change("the splits", "splits"),
        Change("narrower tiles fill the SMs with fewer splits", "bn stages"),
        shape=(256, 256, 65536),
    ),
    "stream_k": Step("persistent", retunes=Change(_DEEPER, cuda="stages"), shape=_FEW_WAVES),
    "swapped_operands": Step(
        "persistent",
        Change("a low tile, with 64 columns for each warpgroup", "bm bn group_m swapped"),
        Change(
            "there is room for a deeper ring, and Triton needs fewer steps", "stages", triton="bk"
        ),
        shape=_FEW_ROWS,
    ),
    "fitted_tiles": Step(
        "swapped_operands", Change("the height", "bm"), Change(_DEEPER, triton="stages"), _FEW_WAVES
    ),
    "deferred_epilogue": Step("fitted_tiles", shape=SHORT_K),
    "dependent_launch": Step(
        "deferred_epilogue", Change("the switch", "dependent_launch"), shape=(512,) * 3
    ),
    "cluster_split_k": Step(
        "dependent_launch",
        Change("the splits", "splits"),
        Change("narrower tiles fill the SMs with fewer splits", "bn warps"),
        shape=_FEW_ROWS,
    ),
    "split_precision": Step(
        "pipelined",
        Change(
            "it runs on the tensor cores, with the Hopper stages' loop",
            "bk stages group_m dependent_launch hilbert",
            cuda="bn partial_barriers",
            triton="bm warps",
        ),
    ),
    "fused_epilogue": Step(
        "swapped_operands", shape=SHORT_K, op="linear", baseline="separate_epilogue"
    ),
    "fp8_wgmma": Step(
        "persistent",
        Change("as many bytes hold twice the elements", "bk"),
        Change(_DEEPER, cuda="stages"),
        DEEP_FP8,
        "fp8_fast",
    ),
    "promoted_sums": Step(
        "fp8_wgmma",
        Change("a second set of accumulators halves the tile", "bn"),
        Change(_DEEPER, "stages"),
        DEEP_FP8,
        "fp8_fast",
    ),
    "block_scales": Step("promoted_sums", shape=DEEP_FP8, op="fp8"),
    "batched": Step(
        "persistent", _NONE, Change(_DEEPER, cuda="stages"), BATCH, "batched", "separate_launches"
    ),
    "grouped": Step(
        "persistent", _NONE, Change(_DEEPER, "stages"), EXPERTS, "grouped", "separate_launches"
    ),
}
TRANSPOSE_STEPS: Mapping[str, Step] = {
    name: Step(after, needs, retunes, MATRIX, "transpose")
    for name, after, needs, retunes in (
        (
            "shared_tile",
            "naive",
            Change("a square, so that both sides are coalesced", "bm", triton="bn"),
            Change("fewer threads have more loads in flight each", "warps"),
        ),
        (
            "swizzled",
            "shared_tile",
            Change("a row must span all the banks", "bn"),
            Change("the tile stays square", "bm warps"),
        ),
        (
            "vectorized",
            "swizzled",
            Change("16 bytes a side for each thread, and PDL", "bm bn warps dependent_launch"),
            _NONE,
        ),
    )
}


def untuned(name: str, step: Step, backend: str) -> Kernel:
    """A stage's twin, with the earlier stage's value in each field that it retunes."""
    stages = TRANSPOSES if step.op == "transpose" else GEMM_STAGES
    own: Kernel = getattr(stages[name], backend)
    earlier: Kernel = getattr(stages[step.after], backend)

    def choose(problem: Problem, device: Device) -> Config:
        before = earlier.choose_config(problem, device)
        kept = {x: getattr(before, x) for x in step.retunes.fields(backend)}
        return replace(own.choose_config(problem, device), **kept)

    return replace(own, choose_config=choose)

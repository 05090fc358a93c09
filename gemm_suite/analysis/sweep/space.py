"""The configs of a sweep, and which of them cannot run."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import torch

from gemm_suite.references.cutlass import sm80
from gemm_suite.registry.contenders import Contender, contender
from gemm_suite.registry.public import MODELLED
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.checks.arguments import why_refused
from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.problem import Device, Problem
from gemm_suite.triton_kernels.core.select.model import CostModel

from ..naming import TWINS

BACKENDS = (*TWINS, "cutlass")
DTYPE, OUT_DTYPE, LAYOUT = torch.float16, torch.float32, "nt"
MOST_REGISTERS = 255

_ORDERS = {"multistage": 1, "swizzled_order": 8, "hilbert_order": 1}
"""The stages that share the cp.async loop, and their bands' heights."""
_SIDES = (64, 128, 256)


@dataclass(frozen=True)
class Point:
    backend: str
    stage: str
    config: Config
    out_vector: int | None = None
    """For CUTLASS: the elements in one store of its epilogue."""

    def __str__(self) -> str:
        vector = f" out_vector={self.out_vector}" if self.out_vector else ""
        return f"{self.stage} {self.config}{vector}"

    @property
    def kernel(self) -> str:
        """The name of its prices. Tile orders of one loop share them."""
        return f"{self.backend}.{'multistage' if self.stage in _ORDERS else self.stage}"

    @property
    def accumulators(self) -> int:
        """Of one thread."""
        return self.config.bm * self.config.bn // (32 * self.config.warps)

    def contender(self) -> Contender:
        if self.out_vector:
            return contender(
                "matmul", self.stage, self.backend, [sm80(self.config, self.out_vector)]
            )
        kernel = MODELLED.get(self.kernel) or getattr(STAGES[self.stage], self.backend)
        return contender("matmul", self.stage, self.backend, [kernel], "", **vars(self.config))

    def plan(self, problem: Problem, device: Device) -> Any:
        return self.contender().candidates[0].plan(problem, device)


def problem_of(shape: tuple[int, int, int]) -> Problem:
    return Problem.dense(*shape, DTYPE, OUT_DTYPE, LAYOUT)


def model_of(kernel: str) -> CostModel | None:
    """Of a library kernel, by the name of its prices."""
    return cast(CostModel, MODELLED[kernel].choose_config) if kernel in MODELLED else None


def points(backend: str, problem: Problem, device: Device) -> list[Point]:
    if backend == "cutlass":
        return list(_cutlass())
    own = *_cp_async(backend), *_fitted_tiles(backend), *_candidates(backend, problem, device)
    return [
        point for point in dict.fromkeys(own) if point.stage in _ORDERS or point.kernel in MODELLED
    ]


def why_impossible(point: Point, problem: Problem, device: Device) -> str | None:
    """The reasons that need no compiler."""
    if reason := why_refused(lambda: point.plan(problem, device)):
        return reason
    if (count := point.accumulators) > MOST_REGISTERS:
        return f"needs {count} registers for a thread's accumulators, and it has {MOST_REGISTERS}"
    return None


def _cp_async(backend: str) -> Iterator[Point]:
    for stage, group in _ORDERS.items():
        for bm, bn, bk, warps, depth in product(_SIDES, _SIDES, (32, 64), (4, 8), (2, 3, 4, 5)):
            yield Point(backend, stage, Config(bm, bn, bk, warps, depth, group))


def _fitted_tiles(backend: str) -> Iterator[Point]:
    tiles = product((64, 128, 192, 256), (64, 128, 192), (64, 128))
    for (bm, bn, bk), depth, group, cluster in product(tiles, (3, 4, 6), (2, 8), (1, 2)):
        sizes = bm, bn, bk, bn // 16, depth, group, cluster
        config = Config(*sizes, swapped=True, dependent_launch=True)
        yield Point(backend, "fitted_tiles", config)


def _candidates(backend: str, problem: Problem, device: Device) -> Iterator[Point]:
    """All that `matmul` considers, so that its choice is among the rivals."""
    for stage in STAGES:
        if device.capability == 90 and (model := model_of(f"{backend}.{stage}")):
            yield from (Point(backend, stage, x) for x in model.candidates(problem, device))


def _cutlass() -> Iterator[Point]:
    for bm, depth, vector in product((128, 256), (2, 3, 4), (1, 4, 8)):
        yield Point("cutlass", "sm80", Config(bm, 128, 32, bm // 32, depth, group_m=8), vector)

"""A kernel that the public functions may pick."""

from dataclasses import dataclass

from .device import Device
from .problem import Problem
from .stage import StageGemm
from .tuning import Tuned

MIN_SPLIT_PRECISION_K = 512
"""In a shorter sum, the tensor cores' truncation can err more than the CUDA cores' rounding."""


@dataclass(frozen=True)
class Route:
    stage: str
    gemm: StageGemm
    precisions: tuple[str, ...] = ("ieee", "split")
    min_k: int = 0

    def microseconds(self, problem: Problem, device: Device) -> float | None:
        """The cost model's prediction, if it knows this kernel."""
        choose = self.gemm.choose_config
        return choose.best(problem, device)[0] if isinstance(choose, Tuned) else None

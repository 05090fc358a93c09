"""The compile-time choices of a tiled kernel. A name means the same in every stage and language."""

from dataclasses import asdict, dataclass

import torch
import triton

from .problem import Problem


@dataclass(frozen=True)
class Config:
    bm: int
    """A block computes a BM×BN tile of C, in steps of BK along K."""
    bn: int
    bk: int
    warps: int
    """Warps that multiply. A producer is extra."""
    stages: int = 1
    """Pipeline depth: how many steps' slabs of A and B shared memory holds."""
    group_m: int = 1
    """Rows of tiles in one band of the swizzled tile order."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a positive integer, got {value!r}")

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in asdict(self).items())

    def tile_count(self, problem: Problem) -> int:
        return int(triton.cdiv(problem.m, self.bm) * triton.cdiv(problem.n, self.bn))

    def pipeline_bytes(self, dtype: torch.dtype) -> int:
        return self.stages * (self.bm + self.bn) * self.bk * dtype.itemsize

"""Everything that the benchmark times."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch

from gemm_suite.references import cutlass
from gemm_suite.references.cublas import CublasGemm
from gemm_suite.triton_kernels import api as triton_api
from gemm_suite.triton_kernels.common.gemm import Gemm

from . import api as cuda_api
from .stages import STAGES


@dataclass(frozen=True)
class Kernel:
    """One contender. Public are `op`, `stage`, `backend`, `why_not` and the call."""

    op: str
    stage: str
    backend: str
    candidates: tuple[Gemm, ...] = field(repr=False, compare=False)
    """A call runs the first. The benchmark times the fastest."""
    note: str = field(default="", repr=False)

    def why_not(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> str | None:
        """Why a call with these arguments would raise ValueError, or None."""
        return self.candidates[0].why_not(*inputs, out=out)

    def __call__(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
        return self.candidates[0](*inputs, out=out)


def kernels() -> list[Kernel]:
    """Both twins of each stage in reading order, the two `matmul`s, and then the references."""
    return list(_contenders())


CUBLAS = Kernel("matmul", "default", "cublas", (CublasGemm(),))


def _contenders() -> Iterator[Kernel]:
    contender = functools.partial(Kernel, "matmul")
    for name, stage in STAGES.items():
        variants = {f"{name}_{suffix}": changes for suffix, changes in stage.variants.items()}
        for row, changes in {name: {}, **variants}.items():
            yield contender(row, "cuda", (stage.cuda.configured(**changes),))
            yield contender(row, "triton", (stage.triton.configured(**changes),), stage.triton_note)
    yield contender("matmul", "cuda", (cuda_api.DISPATCHER,))
    yield contender("matmul", "triton", (triton_api.DISPATCHER,))
    for name, candidates in cutlass.CANDIDATES.items():
        yield contender(name, "cutlass", candidates)
    yield CUBLAS

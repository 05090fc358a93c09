"""Everything that the benchmark times."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from gemm_suite.references import copies, cute, cutlass
from gemm_suite.references.cublas import CublasGemm, CublasLinear
from gemm_suite.triton_kernels import api as triton_api

from . import api as cuda_api
from .public import PublicGemm, PublicLinear
from .stage import Variant
from .stages import STAGES, TRANSPOSES


class Operation(Protocol):
    """A `Gemm`, a `Transpose` or a linear layer."""

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]: ...
    def why_not(self, *inputs: Any, **out: Any) -> str | None: ...
    def describe(self, *operands: Any, **device: Any) -> str: ...
    def __call__(self, *inputs: Any, **out: Any) -> torch.Tensor: ...


@dataclass(frozen=True)
class Kernel:
    """One contender. Public are `op`, `stage`, `backend`, `why_not` and the call."""

    op: str
    stage: str
    backend: str
    candidates: tuple[Operation, ...] = field(repr=False, compare=False)
    """A call runs the first. The benchmark times the fastest."""
    note: str = field(default="", repr=False)

    def why_not(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> str | None:
        """Why a call with these arguments would raise ValueError, or None."""
        return self.candidates[0].why_not(*inputs, out=out)

    def __call__(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
        return self.candidates[0](*inputs, out=out)


def kernels() -> list[Kernel]:
    """For each operation: both twins of each stage in reading order, and then the references."""
    return [*_products(), *_transposes()]


_APIS = {"cuda": cuda_api.API, "triton": triton_api.API}

LINEARS = [Kernel("linear", "linear", name, (PublicLinear(api),)) for name, api in _APIS.items()]
"""They check nothing and need an `out`, so they are not in `kernels()`."""
CUBLAS_LINEAR = Kernel("linear", "default", "cublas", (CublasLinear(),))
CUBLAS = Kernel("matmul", "default", "cublas", (CublasGemm(),))
COPY = Kernel("transpose", "copy", "torch", copies.COPIES)
"""The ceiling that transposes are measured against. It is no transpose, so not in `kernels()`."""


def _products() -> Iterator[Kernel]:
    contender = functools.partial(Kernel, "matmul")
    for name, stage in STAGES.items():
        rows = {f"{name}_{suffix}": variant for suffix, variant in stage.variants.items()}
        twins = {"cuda": (stage.cuda, ""), "triton": (stage.triton, stage.triton_note)}
        for row, variant in {name: Variant({}), **rows}.items():
            for backend in variant.backends:
                gemm, note = twins[backend]
                if gemm:
                    yield contender(row, backend, (gemm.configured(**variant.changes),), note)
    for row, precision in (("matmul", "ieee"), ("matmul_split", "split")):
        for backend, api in _APIS.items():
            yield contender(row, backend, (PublicGemm(api, precision),))
    for name, candidates in cutlass.CANDIDATES.items():
        yield contender(name, "cutlass", candidates)
    yield CUBLAS


def _transposes() -> Iterator[Kernel]:
    contender = functools.partial(Kernel, "transpose")
    for name, stage in TRANSPOSES.items():
        yield contender(name, "cuda", (stage.cuda,))
        if stage.triton:
            yield contender(name, "triton", (stage.triton,), stage.triton_note)
    for name, candidates in cute.CANDIDATES.items():
        yield contender(name, "cute", candidates)
    yield contender("geam", "cublas", (copies.CublasGeam(),))
    yield contender("default", "torch", (copies.TORCH_TRANSPOSE,))

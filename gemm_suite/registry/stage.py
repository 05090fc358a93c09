"""What the registry records about a stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gemm_suite.cuda.gemm import CudaGemm
from gemm_suite.cuda.transpose import CudaTranspose
from gemm_suite.triton_kernels.gluon_support import import_stage
from gemm_suite.triton_kernels.launch import TritonGemm, TritonTranspose


@dataclass(frozen=True)
class Ptx:
    """The instructions that prove a stage's name, as prefixes in which `*` is any
    further qualifiers. Tests check them.
    """

    has: tuple[str, ...]
    lacks: tuple[str, ...]


@dataclass(frozen=True)
class Variant:
    """A further row of the benchmark: the same kernel with some fields of its `Config` fixed."""

    changes: Mapping[str, int]
    backends: tuple[str, ...] = ("cuda", "triton")


@dataclass(frozen=True)
class Stage:
    cuda: CudaGemm
    cuda_ptx: Ptx
    triton_ptx: Ptx
    triton_note: str = ""
    """Where the Triton twin is not the same thing: one line, printed with the results."""
    variants: Mapping[str, Variant] = field(default_factory=dict)
    """By the suffix of the row's name."""

    @property
    def triton(self) -> TritonGemm | None:
        twin: TritonGemm | None = _triton_twin("gemm", self.cuda.stem, "matmul")
        return twin


@dataclass(frozen=True)
class TransposeStage:
    cuda: CudaTranspose
    cuda_ptx: Ptx
    triton_ptx: Ptx
    triton_note: str = ""

    @property
    def triton(self) -> TritonTranspose | None:
        twin: TritonTranspose | None = _triton_twin("transpose", self.cuda.stem, "transpose")
        return twin


def stage_name(stem: str) -> str:
    """The files' stem without its number, which may change as stages are added."""
    return stem.partition("_")[2]


def _triton_twin(folder: str, stem: str, name: str) -> Any:
    """None where the stage imports a part of Gluon that this Triton lacks."""
    module = import_stage(f"{folder}.{stem}")
    return module and getattr(module, name)

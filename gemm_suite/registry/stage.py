"""What the registry records about a stage."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gemm_suite.cuda.gemm import CudaGemm
from gemm_suite.cuda.transpose import CudaTranspose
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
    def triton(self) -> TritonGemm:
        twin: TritonGemm = _triton_module("gemm", self.cuda.stem).matmul
        return twin


@dataclass(frozen=True)
class TransposeStage:
    cuda: CudaTranspose
    cuda_ptx: Ptx
    triton_ptx: Ptx
    triton_note: str = ""

    @property
    def triton(self) -> TritonTranspose:
        twin: TritonTranspose = _triton_module("transpose", self.cuda.stem).transpose
        return twin


def stage_name(stem: str) -> str:
    """The files' stem without its number, which may change as stages are added."""
    return stem.partition("_")[2]


def _triton_module(folder: str, stem: str) -> Any:
    # Imported late, so that `matmul` doesn't depend on Gluon's experimental API.
    return importlib.import_module(f"gemm_suite.triton_kernels.{folder}.{stem}")

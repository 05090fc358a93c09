"""What the registry records about a stage."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from gemm_suite.cuda.gemm import CudaGemm
from gemm_suite.triton_kernels.launch import TritonGemm


@dataclass(frozen=True)
class Ptx:
    """The instructions that prove a stage's name, as prefixes. Tests check them."""

    has: tuple[str, ...]
    lacks: tuple[str, ...]


@dataclass(frozen=True)
class Stage:
    cuda: CudaGemm
    cuda_ptx: Ptx
    triton_ptx: Ptx
    triton_note: str = ""
    """Where the Triton twin is not the same thing: one line, printed with the results."""
    variants: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Further rows of the benchmark: a suffix for the name, and the `Config` fields it fixes."""

    @property
    def name(self) -> str:
        """The files' stem without its number, which may change as stages are added."""
        return self.cuda.stem.partition("_")[2]

    @property
    def triton(self) -> TritonGemm:
        # Imported late, so that `matmul` doesn't depend on Gluon's experimental API.
        module = importlib.import_module(f"gemm_suite.triton_kernels.gemm.{self.cuda.stem}")
        twin: TritonGemm = module.matmul
        return twin

"""What the registry records about a stage."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.releases import import_kernel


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
    cuda: Kernel
    cuda_ptx: Ptx
    triton_ptx: Ptx | None = None
    """If not the same."""
    triton_note: str = ""
    """Where the Triton twin is not the same thing: one line, printed with the results."""
    variants: Mapping[str, Variant] = field(default_factory=dict)
    """By the suffix of the row's name."""

    @property
    def triton(self) -> Kernel:
        folder, stem = self.cuda.source.parent.name, self.cuda.source.stem
        function = "matmul" if folder == "gemm" else "transpose"
        is_plain = not self.cuda.needs.fuses and "single matrices" in self.cuda.needs.kinds
        attribute = f"{function}.kernel" if is_plain else "KERNEL"
        return import_kernel(f"{folder}.{stem}", attribute, self.cuda.name, self.cuda.needs)

"""Everything that the benchmark times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from gemm_suite.references import copies, cublas, cute, cutlass, unfused
from gemm_suite.triton_kernels.core.functions.standalone import (
    Planner,
    Standalone,
    StandaloneMatmul,
    StandaloneTranspose,
)

from .fused import BiasAndGelu, PlusResidual, PublicLinear, SwiGlu, Unfused
from .public import APIS, Public
from .stage import Variant
from .stages import FUSED, STAGES, TRANSPOSES

_OPERATIONS: dict[str, Any] = {
    "matmul": StandaloneMatmul,
    "tf32": StandaloneMatmul,
    "linear": BiasAndGelu,
    "gated": SwiGlu,
    "residual": PlusResidual,
    "transpose": StandaloneTranspose,
}
_ABLATIONS = {
    "fitted_tiles_prompt": {"defers_stores": False},
    "fitted_tiles_serial": {"dependent_launch": False},
}
"""The library's kernel for large shapes, with one idea turned off."""


@dataclass(frozen=True)
class Contender:
    """Public are `op`, `stage`, `backend`, `why_not` and the call."""

    op: str
    stage: str
    backend: str
    candidates: tuple[Standalone[Any], ...] = field(repr=False, compare=False)
    """A call runs the first. The benchmark times the fastest."""
    note: str = field(default="", repr=False)
    rounds_twice: bool = field(default=False, repr=False)
    """It stores its product before it applies the epilogue."""

    def why_not(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> str | None:
        """Why a call with these arguments would raise ValueError, or None."""
        return self.candidates[0].why_not(*inputs, out=out)

    def __call__(self, *inputs: torch.Tensor, out: torch.Tensor | None = None) -> torch.Tensor:
        return self.candidates[0](*inputs, out=out)


def contender(
    op: str, row: str, backend: str, forms: Iterable[Planner], note: str = "", **changes: Any
) -> Contender:
    return Contender(op, row, backend, tuple(_OPERATIONS[op](x, **changes) for x in forms), note)


def _unfused(op: str, row: str, backend: str, forms: Iterable[Planner]) -> Contender:
    return replace(contender(op, row, backend, forms), rounds_twice=True)


def kernels() -> list[Contender]:
    """For each operation: both twins of each stage in reading order, and then the references."""
    return [*_lessons("matmul"), *_products(), *_lessons("transpose"), *_transposes()]


def _fused_rows() -> Iterator[Contender]:
    before = STAGES["swapped_operands"]
    yield from (
        _unfused("linear", "separate_epilogue", x, [Unfused(getattr(before, x))]) for x in APIS
    )
    for name, stage in FUSED.items():
        yield contender("linear", name, "cuda", [stage.cuda])
        yield contender("linear", name, "triton", [stage.triton], stage.triton_note)
    for backend, api in APIS.items():
        yield contender("linear", "linear", backend, [PublicLinear(api)])
        yield contender("residual", "linear", backend, [PublicLinear(api)])
        yield contender("gated", "gated_linear", backend, [PublicLinear(api, is_gated=True)])
        yield contender("tf32", "matmul", backend, [Public(api, "tf32")])


FUSED_ROWS = list(_fused_rows())
"""And TF32's. They are not plain products, so they are not in `kernels()`."""
CUBLAS_GATED = _unfused("gated", "default", "cublas", [unfused.GATED])
CUBLAS_RESIDUAL = _unfused("residual", "default", "cublas", unfused.RESIDUAL)
CUBLAS_TF32 = contender("tf32", "default", "cublas", [cublas.TF32])
CUBLAS_LINEAR = contender("linear", "default", "cublas", [cublas.LINEAR])
CUBLAS = contender("matmul", "default", "cublas", [cublas.MATMUL])
COPY = contender("transpose", "copy", "torch", copies.COPIES)
"""The ceiling that transposes are measured against. It is no transpose, so not in `kernels()`."""


def _lessons(op: str) -> Iterator[Contender]:
    for name, stage in (STAGES if op == "matmul" else TRANSPOSES).items():
        rows = {f"{name}_{suffix}": variant for suffix, variant in stage.variants.items()}
        twins = {"cuda": (stage.cuda, ""), "triton": (stage.triton, stage.triton_note)}
        for row, variant in {name: Variant({}), **rows}.items():
            for backend in variant.backends:
                kernel, note = twins[backend]
                yield contender(op, row, backend, [kernel], note, **variant.changes)


def _products() -> Iterator[Contender]:
    for row, precision in (("matmul", "ieee"), ("matmul_split", "split")):
        yield from (
            contender("matmul", row, name, [Public(api, precision)]) for name, api in APIS.items()
        )
    for row, changes in _ABLATIONS.items():
        for backend, api in APIS.items():
            kernels = {route.kernel.name: route.kernel for route in api.library.routes}
            yield contender("matmul", row, backend, [kernels["fitted_tiles"]], "", **changes)
    yield from (contender("matmul", row, "cutlass", x) for row, x in cutlass.CANDIDATES.items())
    yield CUBLAS


def _transposes() -> Iterator[Contender]:
    yield from (contender("transpose", row, "cute", x) for row, x in cute.CANDIDATES.items())
    yield contender("transpose", "geam", "cublas", [copies.GEAM])
    yield contender("transpose", "default", "torch", [copies.TORCH_TRANSPOSE])

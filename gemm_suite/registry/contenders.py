"""Everything that the benchmark times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from gemm_suite.references import copies, cublas, cublaslt, cute, cutlass, cutlass_fp8, unfused
from gemm_suite.triton_kernels.core.functions.standalone import (
    Planner,
    Standalone,
    StandaloneBatched,
    StandaloneGrouped,
    StandaloneMatmul,
    StandaloneScaled,
    StandaloneTranspose,
)
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, FP8_NAMES

from .fp8 import PublicQuantize, Quantizing, StandaloneFastScaled
from .fused import BiasAndGelu, PlusResidual, PublicLinear, SwiGlu, Unfused
from .public import APIS, BeforeHopper, Public, PublicLaunches
from .separate import SeparateLaunches
from .stage import Variant
from .stages import BEYOND, FUSED, STAGES, TRANSPOSES
from .steps import STEPS, TRANSPOSE_STEPS, UNTUNED, untuned

_OPERATIONS: dict[str, Any] = {
    "matmul": StandaloneMatmul,
    "tf32": StandaloneMatmul,
    "linear": BiasAndGelu,
    "gated": SwiGlu,
    "residual": PlusResidual,
    "transpose": StandaloneTranspose,
    "batched": StandaloneBatched,
    "grouped": StandaloneGrouped,
    "fp8": StandaloneScaled,
    "fp8_fast": StandaloneFastScaled,
    "quantize": Quantizing,
}
ABLATIONS = {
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
    plain = *_lessons("matmul"), *_products(), *_lessons("transpose"), *_transposes()
    return [*plain, *_fp8(), *_batches()]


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
TORCH_FP8 = contender("fp8", "default", "torch", [cublas.scaled_mm(fast_accum=False)])
TORCH_FP8_FAST = contender("fp8_fast", "default", "torch", [cublas.scaled_mm(fast_accum=True)])
CUBLAS_BATCHED = contender("batched", "default", "cublas", [cublas.BATCHED])
TORCH_GROUPED = contender("grouped", "default", "torch", [cublas.GROUPED])
COPY_OF_AS_MUCH = contender("quantize", "copy", "torch", copies.PARTIAL_COPIES)


def quantizers(block: tuple[int, int]) -> list[Contender]:
    return [contender("quantize", "quantize", x, [PublicQuantize(APIS[x], block)]) for x in APIS]


def untuned_rows(op: str, shape: tuple[int, ...]) -> Iterator[Contender]:
    """Of the retuned stages that are for this shape."""
    for name, step in (TRANSPOSE_STEPS if op == "transpose" else STEPS).items():
        for backend in APIS:
            if (step.op, step.shape) == (op, shape) and step.retunes.fields(backend):
                yield contender(op, name + UNTUNED, backend, [untuned(name, step, backend)])


def _twins(op: str, *names: str) -> Iterator[Contender]:
    for name in names:
        stage = BEYOND[name]
        yield contender(op, name, "cuda", [stage.cuda])
        yield contender(op, name, "triton", [stage.triton], stage.triton_note)


def _public(op: str, row: str, dtypes: Iterable[torch.dtype]) -> Iterator[Contender]:
    return (
        contender(op, row, name, [PublicLaunches(api, (*dtypes,))]) for name, api in APIS.items()
    )


def _fp8() -> Iterator[Contender]:
    for reference, lessons in (
        (TORCH_FP8_FAST, ("fp8_wgmma", "promoted_sums")),
        (TORCH_FP8, ("promoted_sums", "block_scales")),
    ):
        yield from _twins(reference.op, *lessons)
        yield from _public(reference.op, "scaled_matmul", FP8_NAMES)
        yield contender(reference.op, "cooperative", "cutlass", cutlass_fp8.CANDIDATES)
        yield reference


def _batches() -> Iterator[Contender]:
    def lesson_and_loop(op: str) -> Iterator[Contender]:
        for backend in APIS:
            loop = SeparateLaunches(getattr(STAGES["persistent"], backend))
            yield contender(op, "separate_launches", backend, [loop])
        yield from _twins(op, op)

    yield from lesson_and_loop("batched")
    yield from (contender("batched", "matmul", name, [Public(api)]) for name, api in APIS.items())
    yield CUBLAS_BATCHED
    yield from lesson_and_loop("grouped")
    yield from _public("grouped", "grouped_matmul", DTYPE_NAMES)
    yield TORCH_GROUPED


def _lessons(op: str) -> Iterator[Contender]:
    for name, stage in (STAGES if op == "matmul" else TRANSPOSES).items():
        rows = {f"{name}_{suffix}": variant for suffix, variant in stage.variants.items()}
        twins = {"cuda": (stage.cuda, ""), "triton": (stage.triton, stage.triton_note)}
        for row, variant in {name: Variant({}), **rows}.items():
            for backend in variant.backends:
                kernel, note = twins[backend]
                yield contender(op, row, backend, [kernel], note, **variant.changes)


def _products() -> Iterator[Contender]:
    yield from (contender("matmul", "matmul", x, [Public(APIS[x])]) for x in APIS)
    yield from (contender("matmul", "matmul_split", x, [Public(APIS[x], "split")]) for x in APIS)
    yield from (contender("matmul", "matmul_sm80", name, [BeforeHopper(name)]) for name in APIS)
    for row, changes in ABLATIONS.items():
        for backend, api in APIS.items():
            kernels = {route.kernel.name: route.kernel for route in api.library.routes}
            yield contender("matmul", row, backend, [kernels["fitted_tiles"]], "", **changes)
    yield from (contender("matmul", row, "cutlass", x) for row, x in cutlass.CANDIDATES.items())
    yield contender("matmul", "heuristics", "cublas", cublaslt.HEURISTICS)
    yield CUBLAS


def _transposes() -> Iterator[Contender]:
    yield from (contender("transpose", row, "cute", x) for row, x in cute.CANDIDATES.items())
    yield contender("transpose", "geam", "cublas", [copies.GEAM])
    yield contender("transpose", "default", "torch", [copies.TORCH_TRANSPOSE])

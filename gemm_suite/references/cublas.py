"""cuBLAS, through torch, held to the accuracy of our kernels: fp32 from product to sum."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch

from gemm_suite.triton_kernels.core.plan.needs import FP8, TMA_BATCHES
from gemm_suite.triton_kernels.core.problem import Problem

from .function import Function

PRECISION_FLAGS: dict[str, object] = {
    "fp32_precision": "ieee",
    "allow_fp16_accumulation": False,
    # Split-K stays allowed (the second value), but its partial sums stay in fp32.
    "allow_fp16_reduced_precision_reduction": (False, True),
    "allow_bf16_reduced_precision_reduction": (False, True),
}
"""Attributes of `torch.backends.cuda.matmul`."""
WORKSPACE_BYTES = 32 << 20
"""As NVIDIA recommends on Hopper."""


def widen_workspace() -> str:
    """torch gives cuBLASLt 1 MiB unless told otherwise, which it reads once, at its first call.
    Returns the KiB now in force: a setting of the user's stays.
    """
    return os.environ.setdefault("CUBLASLT_WORKSPACE_SIZE", str(WORKSPACE_BYTES >> 10))


@contextmanager
def precision_flags(**changes: object) -> Iterator[None]:
    """Set PRECISION_FLAGS, and restore the user's afterwards."""
    before = {name: _read_flag(name) for name in PRECISION_FLAGS}
    try:
        _write_flags(PRECISION_FLAGS | changes)
        yield
    finally:
        _write_flags(before)


def _read_flag(name: str) -> object:
    flags = torch.backends.cuda.matmul
    if name.endswith("_reduction"):
        return getattr(flags, name), getattr(flags, f"{name}_split_k")
    return _own_fp32_precision() if name == "fp32_precision" else getattr(flags, name)


def _own_fp32_precision() -> str:
    """Or "none", if it is inherited. torch tells only the inherited value, so unset the parents."""
    backends: Any = torch.backends
    with ExitStack() as parents:
        for parent in (backends, backends.cudnn):  # cudnn's is that of all CUDA's operations
            parents.callback(setattr, parent, "fp32_precision", parent.fp32_precision)
            parent.fp32_precision = "none"
        return str(backends.cuda.matmul.fp32_precision)


def _write_flags(values: dict[str, object]) -> None:
    for name, value in values.items():
        setattr(torch.backends.cuda.matmul, name, value)


@precision_flags()
def _mm(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    if out.dtype == a.dtype:
        torch.mm(a, b, out=out)
    else:
        torch.mm(a, b, out.dtype, out=out)


@precision_flags()
def _bias_and_gelu(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor, out: torch.Tensor) -> None:
    """cuBLASLt's own epilogue, whose GELU has the tanh form."""
    torch._addmm_activation(bias, a, b, use_gelu=True, out=out)


@precision_flags(fp32_precision="tf32")
def _mm_in_tf32(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    torch.mm(a, b, out=out)


@precision_flags()
def _bmm(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    torch.bmm(a, b, out=out)


def _grouped_mm(a: torch.Tensor, b: torch.Tensor, offsets: torch.Tensor, **_: object) -> object:
    return torch._grouped_mm(a, b, offsets)


def _why_not_grouped(problem: Problem) -> str | None:
    return "needs N and K to be multiples of 8" if problem.n % 8 or problem.k % 8 else None


def scaled_mm(fast_accum: bool) -> Function:
    def run(a: Any, b: Any, scale_a: Any, scale_b: Any, out: torch.Tensor) -> None:
        options: dict[str, Any] = {"out_dtype": out.dtype, "use_fast_accum": fast_accum}
        torch._scaled_mm(a, b, scale_a, scale_b, out=out, **options)

    return Function("torch._scaled_mm", run, FP8, why_not=_why_not_scaled)


def _why_not_scaled(problem: Any) -> str | None:
    if problem.n % 16 or problem.k % 16:
        return "needs N and K to be multiples of 16"
    if problem.scheme != "block":
        return None
    scale_a, scale_b = problem.epilogue.scale_a, problem.epilogue.scale_b
    if problem.fast_accum or problem.m % 4 or not (scale_a.transposed and scale_b.transposed):
        return "with block scales, needs both transposed, M a multiple of 4 and no fast_accum"
    return None


_BF16_ON_HOPPER = replace(TMA_BATCHES, dtypes=(torch.bfloat16,))

BATCHED = Function("torch.bmm", _bmm)
GROUPED = Function("torch._grouped_mm", _grouped_mm, _BF16_ON_HOPPER, True, _why_not_grouped)
"""On Hopper this is torch's build of CUTLASS. Elsewhere it may read the offsets on the host."""
TF32 = Function("torch.mm with TF32 allowed", _mm_in_tf32)
MATMUL = Function("torch.mm", _mm)
LINEAR = Function("torch._addmm_activation", _bias_and_gelu)

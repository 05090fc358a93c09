"""cuBLAS, through torch, held to the accuracy of our kernels: fp32 from product to sum."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .function import Function

PRECISION_FLAGS: dict[str, object] = {
    "fp32_precision": "ieee",
    "allow_fp16_accumulation": False,
    # Split-K stays allowed (the second value), but its partial sums stay in fp32.
    "allow_fp16_reduced_precision_reduction": (False, True),
    "allow_bf16_reduced_precision_reduction": (False, True),
}
"""Attributes of `torch.backends.cuda.matmul`."""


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
    return getattr(flags, name)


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


TF32 = Function("torch.mm with TF32 allowed", _mm_in_tf32)
MATMUL = Function("torch.mm", _mm)
LINEAR = Function("torch._addmm_activation", _bias_and_gelu)

"""Epilogues as kernels of their own, which torch.compile writes, and cuBLAS followed by them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from .cublas import precision_flags
from .function import Function


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    """For each shape anew, and never silently eager. The imports wait for the first call."""
    compile_once = functools.cache(lambda: torch.compile(function, fullgraph=True, dynamic=False))

    def call(*tensors: Any) -> None:
        compiled = compile_once()
        with torch._dynamo.config.patch(
            recompile_limit=1 << 16, accumulated_recompile_limit=1 << 16
        ):
            compiled(*tensors)

    return call


@_compiled
def apply_bias_and_gelu(c: torch.Tensor, bias: torch.Tensor) -> None:
    c.copy_(functional.gelu(c + bias, approximate="tanh"))


@_compiled
def _apply_gate(both: torch.Tensor, out: torch.Tensor) -> None:
    gate, up = both.chunk(2, dim=1)
    out.copy_(functional.silu(gate) * up)


@precision_flags()
def _gated(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    _apply_gate(a @ b, out)


@precision_flags()
def _addmm(a: torch.Tensor, b: torch.Tensor, residual: torch.Tensor, out: torch.Tensor) -> None:
    torch.addmm(residual, a, b, out=out)


@precision_flags()
def _mm_and_add(
    a: torch.Tensor, b: torch.Tensor, residual: torch.Tensor, out: torch.Tensor
) -> None:
    torch.mm(a, b, out=out).add_(residual)


GATED = Function("torch.mm on both weights, then a compiled gate", _gated)
RESIDUAL = Function("torch.addmm", _addmm), Function("torch.mm, then add_", _mm_and_add)

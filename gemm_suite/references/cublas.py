"""cuBLAS, through torch, held to the accuracy of our kernels: fp32 from product to sum."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.gemm import Gemm
from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES

PRECISION_FLAGS: dict[str, object] = {
    "fp32_precision": "ieee",
    "allow_fp16_accumulation": False,
    # Split-K stays allowed (the second value), but its partial sums stay in fp32.
    "allow_fp16_reduced_precision_reduction": (False, True),
    "allow_bf16_reduced_precision_reduction": (False, True),
}
"""Attributes of `torch.backends.cuda.matmul`."""


@contextmanager
def precision_flags() -> Iterator[None]:
    """Set PRECISION_FLAGS, and restore the user's afterwards."""
    before = {name: _read_flag(name) for name in PRECISION_FLAGS}
    try:
        _write_flags(PRECISION_FLAGS)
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


class CublasGemm(Gemm):
    def why_unsupported(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None, device: Device
    ) -> str | None:
        return None

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> None:
        with precision_flags():
            if out.dtype == a.dtype:
                torch.mm(a, b, out=out)
            else:
                torch.mm(a, b, out.dtype, out=out)

    def describe(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device) -> str:
        return "torch.mm"


class CublasLinear:
    """cuBLASLt's own epilogue for a bias and GELU, which has the tanh form."""

    dtypes = tuple(DTYPE_NAMES)

    def why_not(self, *inputs: torch.Tensor, out: torch.Tensor) -> str | None:
        return None

    def describe(self, *operands: object) -> str:
        return "torch._addmm_activation"

    def __call__(
        self, x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor, *, out: torch.Tensor
    ) -> torch.Tensor:
        with precision_flags():
            return torch._addmm_activation(bias, x, w.T, use_gelu=True, out=out)

"""What is benchmarked: one operation on one shape and type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from gemm_suite.registry.contenders import (
    COPY,
    CUBLAS,
    CUBLAS_GATED,
    CUBLAS_LINEAR,
    CUBLAS_RESIDUAL,
    CUBLAS_TF32,
    Contender,
)
from gemm_suite.registry.fused import with_bias_and_gelu
from gemm_suite.triton_kernels.core.problem import Epilogue, Operand, Problem

from .check import (
    Checker,
    ExactChecker,
    ProductChecker,
    bias_and_gelu,
    plus,
    product_checker_bytes,
    swiglu,
)


@dataclass(frozen=True)
class Product:
    op: ClassVar[str] = "matmul"
    reference: ClassVar[Contender] = CUBLAS

    shape: tuple[int, int, int]
    dtype: torch.dtype
    layout: str
    sustained: bool = False
    widened: torch.dtype | None = None
    """The output's type, if not the inputs'."""

    @property
    def problem(self) -> Problem:
        return Problem.dense(*self.shape, self.dtype, self.widened, self.layout)

    @property
    def extra_bytes(self) -> int:
        """For the check, and for split-K's two partial sums, eager and in a graph."""
        return product_checker_bytes(self.problem) + 2 * 2 * 4 * self.shape[0] * self.shape[1]

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        return ProductChecker(inputs[0], inputs[1], self.problem.c.dtype)


@dataclass(frozen=True)
class Tf32(Product):
    op: ClassVar[str] = "tf32"
    reference: ClassVar[Contender] = CUBLAS_TF32

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        return ProductChecker(inputs[0], inputs[1], self.dtype, in_tf32=True)


@dataclass(frozen=True)
class Linear(Product):
    op: ClassVar[str] = "linear"
    reference: ClassVar[Contender] = CUBLAS_LINEAR

    layout: str = "gelu_tanh"

    @property
    def problem(self) -> Problem:
        return with_bias_and_gelu(Problem.dense(*self.shape, self.dtype, layout="nt"))

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        a, b, bias = inputs
        return ProductChecker(a, b, self.dtype, bias_and_gelu(bias), kernel.rounds_twice)


@dataclass(frozen=True)
class Residual(Product):
    op: ClassVar[str] = "residual"
    reference: ClassVar[Contender] = CUBLAS_RESIDUAL

    layout: str = "residual"

    @property
    def problem(self) -> Problem:
        plain = Problem.dense(*self.shape, self.dtype, layout="nt")
        return replace(plain, epilogue=Epilogue(residual=plain.c.named("residual")))

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        a, b, residual = inputs
        return ProductChecker(a, b, self.dtype, plus(residual), kernel.rounds_twice)


@dataclass(frozen=True)
class Gated(Product):
    """Its N is that of the result, and of each weight."""

    op: ClassVar[str] = "gated"
    reference: ClassVar[Contender] = CUBLAS_GATED

    layout: str = "swiglu"

    @property
    def problem(self) -> Problem:
        m, n, k = self.shape
        both = Problem.dense(m, 2 * n, k, self.dtype, layout="nt")
        return replace(both, c=Operand.dense("out", self.dtype, m, n))

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        # Where `gated_linear` takes two kernels, it too rounds one of the products.
        return ProductChecker(inputs[0], inputs[1], self.dtype, swiglu, rounds_twice=True)


@dataclass(frozen=True)
class Transposition:
    op: ClassVar[str] = "transpose"
    reference: ClassVar[Contender] = COPY
    layout: ClassVar[str] = "transpose"

    shape: tuple[int, int]
    dtype: torch.dtype
    sustained: bool = False

    @property
    def problem(self) -> Problem:
        return Problem.transposition(*self.shape, self.dtype)

    @property
    def extra_bytes(self) -> int:
        """The guarded output, and where it is wrong."""
        return self.shape[0] * self.shape[1] * (self.dtype.itemsize + 1) + (128 << 20)

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        (x,) = inputs
        return ExactChecker(x.view(x.shape[::-1]) if kernel == self.reference else x.T)


Job = Product | Transposition

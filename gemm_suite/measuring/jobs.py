"""What is benchmarked: one operation on one shape and type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch

from gemm_suite.registry.contenders import COPY, CUBLAS, CUBLAS_LINEAR, Contender
from gemm_suite.triton_kernels.core.problem import Epilogue, Operand, Problem

from .check import Checker, ExactChecker, ProductChecker, product_checker_bytes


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

    def checkers(self, inputs: Sequence[torch.Tensor]) -> tuple[Checker, Checker]:
        """For the contenders, and for the reference."""
        checker = ProductChecker(inputs[0], inputs[1], self.problem.c.dtype)
        return checker, checker


@dataclass(frozen=True)
class Linear(Product):
    op: ClassVar[str] = "linear"
    reference: ClassVar[Contender] = CUBLAS_LINEAR

    layout: str = "gelu_tanh"

    @property
    def problem(self) -> Problem:
        epilogue = Epilogue(Operand.dense("bias", self.dtype, 1, self.shape[1]), self.layout)
        return replace(Problem.dense(*self.shape, self.dtype, layout="nt"), epilogue=epilogue)

    def checkers(self, inputs: Sequence[torch.Tensor]) -> tuple[Checker, Checker]:
        a, b, bias = inputs
        checker = ProductChecker(a, b, self.dtype, gelu_bias=bias)
        return checker, checker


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

    def checkers(self, inputs: Sequence[torch.Tensor]) -> tuple[Checker, Checker]:
        (x,) = inputs
        return ExactChecker(x.T), ExactChecker(x.view(x.shape[::-1]))


Job = Product | Transposition

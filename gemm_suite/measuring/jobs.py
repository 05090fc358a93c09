"""What is benchmarked: one operation on one shape and type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch

from gemm_suite.registry.contenders import COPY, CUBLAS, CUBLAS_LINEAR, Contender
from gemm_suite.triton_kernels.core.problem import Problem

from .check import Checker, ExactChecker, ProductChecker, product_checker_bytes

Shape2 = tuple[int, int]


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
    def out_dtype(self) -> torch.dtype:
        return self.widened or self.dtype

    @property
    def stored_shapes(self) -> list[Shape2]:
        """Of the inputs, as they lie in memory."""
        m, n, k = self.shape
        return [
            (k, m) if self.layout[0] == "t" else (m, k),
            (n, k) if self.layout[1] == "t" else (k, n),
        ]

    @property
    def out_shape(self) -> Shape2:
        return self.shape[:2]

    @property
    def extra_bytes(self) -> int:
        """For the check, and for split-K's two partial sums, eager and in a graph."""
        return product_checker_bytes(self.problem) + 2 * 2 * 4 * self.shape[0] * self.shape[1]

    def inputs(self, stored: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        return tuple(x.T if way == "t" else x for x, way in zip(stored, self.layout, strict=True))

    def checkers(self, inputs: Sequence[torch.Tensor]) -> tuple[Checker, Checker]:
        """For the contenders, and for the reference."""
        checker = ProductChecker(inputs[0], inputs[1], self.out_dtype)
        return checker, checker

    @property
    def problem(self) -> Problem:
        return Problem.dense(*self.shape, self.dtype, self.out_dtype, self.layout)


@dataclass(frozen=True)
class Linear(Product):
    op: ClassVar[str] = "linear"
    reference: ClassVar[Contender] = CUBLAS_LINEAR

    layout: str = "gelu_tanh"

    @property
    def stored_shapes(self) -> list[Shape2]:
        m, n, k = self.shape
        return [(m, k), (n, k), (1, n)]

    def inputs(self, stored: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        x, weight, bias = stored
        return x, weight.T, bias[0]

    def checkers(self, inputs: Sequence[torch.Tensor]) -> tuple[Checker, Checker]:
        a, b, bias = inputs
        checker = ProductChecker(a, b, self.dtype, gelu_bias=bias)
        return checker, checker


@dataclass(frozen=True)
class Transposition:
    op: ClassVar[str] = "transpose"
    reference: ClassVar[Contender] = COPY
    layout: ClassVar[str] = "transpose"

    shape: Shape2
    dtype: torch.dtype
    sustained: bool = False

    @property
    def out_dtype(self) -> torch.dtype:
        return self.dtype

    @property
    def stored_shapes(self) -> list[Shape2]:
        return [self.shape]

    @property
    def out_shape(self) -> Shape2:
        return self.shape[1], self.shape[0]

    @property
    def extra_bytes(self) -> int:
        """The guarded output, and where it is wrong."""
        return self.shape[0] * self.shape[1] * (self.dtype.itemsize + 1) + (128 << 20)

    def inputs(self, stored: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        return tuple(stored)

    def checkers(self, inputs: Sequence[torch.Tensor]) -> tuple[Checker, Checker]:
        (x,) = inputs
        return ExactChecker(x.T), ExactChecker(x.view(self.out_shape))

    @property
    def problem(self) -> Problem:
        return Problem.transposition(*self.shape, self.dtype)


Job = Product | Transposition

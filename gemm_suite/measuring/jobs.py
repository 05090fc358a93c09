"""What is benchmarked: one operation on one shape and type."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import torch

from gemm_suite.references.fp8 import dequantized
from gemm_suite.registry import problems
from gemm_suite.registry.contenders import (
    COPY,
    COPY_OF_AS_MUCH,
    CUBLAS,
    CUBLAS_BATCHED,
    CUBLAS_GATED,
    CUBLAS_LINEAR,
    CUBLAS_RESIDUAL,
    CUBLAS_TF32,
    TORCH_FP8,
    TORCH_FP8_FAST,
    TORCH_GROUPED,
    Contender,
)
from gemm_suite.registry.fused import with_bias_and_gelu
from gemm_suite.triton_kernels.core.problem import Epilogue, Operand, Problem, ScaledProduct
from gemm_suite.triton_kernels.core.problem.fp8 import BLOCKS, Block, Scheme

from .check import (
    Checker,
    ExactChecker,
    ProductChecker,
    QuantizingChecker,
    bias_and_gelu,
    fp8_drift,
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
    stages: tuple[str, ...] = ()
    """If any, only these are timed."""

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
class Scaled(Product):
    """Its layout is the scheme, as in "rowwise"."""

    op: ClassVar[str] = "fp8"
    reference: ClassVar[Contender] = TORCH_FP8

    @property
    def scheme(self) -> Scheme:
        return cast(Scheme, self.layout.partition("wise")[0])

    @property
    def problem(self) -> ScaledProduct:
        return problems.scaled(self.shape, self.scheme, self.op == "fp8_fast")

    @property
    def extra_bytes(self) -> int:
        m, n, k = self.shape
        return super().extra_bytes + 3 * 8 * (m + n) * k

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        a, b = map(dequantized, inputs[:2], inputs[2:], BLOCKS[self.scheme])
        drift = fp8_drift(self.shape[2], self.problem.promotes)
        return ProductChecker(a, b, self.problem.c.dtype, tensor_core_drift=drift)


@dataclass(frozen=True)
class FastScaled(Scaled):
    op: ClassVar[str] = "fp8_fast"
    reference: ClassVar[Contender] = TORCH_FP8_FAST


@dataclass(frozen=True)
class Batched:
    op: ClassVar[str] = "batched"
    reference: ClassVar[Contender] = CUBLAS_BATCHED

    shape: tuple[int, ...]
    """The count, M, N and K."""
    dtype: torch.dtype
    layout: str = "batched"
    sustained: bool = False

    @property
    def problem(self) -> Problem:
        return problems.batched(self.shape, self.dtype)

    @property
    def extra_bytes(self) -> int:
        """The checker's parts exist twice while it joins them."""
        return 2 * product_checker_bytes(self.problem)

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        return ProductChecker.of_several(zip(*inputs, strict=True), *self.shape[:3])


@dataclass(frozen=True)
class Grouped(Batched):
    """Its shape is the groups, the rows of all together, N and K."""

    op: ClassVar[str] = "grouped"
    reference: ClassVar[Contender] = TORCH_GROUPED

    layout: str = "grouped"

    @property
    def problem(self) -> Problem:
        return problems.grouped(self.shape, self.dtype)

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        a, b, offsets = inputs
        pairs = zip(a.tensor_split(offsets[:-1].tolist()), b, strict=True)
        return ProductChecker.of_several(pairs, *self.shape[1:3])


QUANTIZING_BLOCKS = {"rowwise": (1, -1), "1x128": (1, 128), "128x128": (128, 128)}


@dataclass(frozen=True)
class Quantizing:
    op: ClassVar[str] = "quantize"
    reference: ClassVar[Contender] = COPY_OF_AS_MUCH
    dtype: ClassVar[torch.dtype] = torch.bfloat16

    shape: tuple[int, int]
    layout: str
    sustained: bool = False

    @property
    def block(self) -> Block:
        return QUANTIZING_BLOCKS[self.layout]

    @property
    def problem(self) -> Problem:
        rows, cols = self.shape
        out = Operand.dense("out", self.dtype, rows, 3 * cols // 4)
        return Problem((Operand.dense("x", self.dtype, rows, cols),), out)

    @property
    def extra_bytes(self) -> int:
        return 32 * self.shape[0] * self.shape[1]

    def checker(self, inputs: Sequence[torch.Tensor], kernel: Contender) -> Checker:
        (x,), out = inputs, self.problem.c
        copied = x.view(-1)[: out.rows * out.cols].view(out.rows, out.cols)
        if kernel == self.reference:
            return ExactChecker(copied)
        return QuantizingChecker(x, self.block, copied)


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


Job = Product | Batched | Quantizing | Transposition

"""The public functions, over the kernels of either back end."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ..select.library import Library
from .linear import Derivative, Linear
from .matmul import Choice, Matmul
from .operators import Operators
from .transpose import Transpose


class Api:
    def __init__(
        self, module: str, library: Library, activations: Mapping[str, Derivative]
    ) -> None:
        """`module` must keep this object as `API`. Pickles name both, and the methods."""
        self.__module__, self.library = module, library
        # Kept, because torch forgets the operators when this is collected.
        self._operators = operators = Operators(module.removesuffix(".api"))
        self.matmul_op = Matmul(library, operators)
        self.linear_op = Linear(library, operators, self.matmul_op, activations)
        self.transpose_op = Transpose(library, operators)

    def __reduce__(self) -> str:
        return "API"

    def matmul(
        self,
        a: Tensor,
        b: Tensor,
        *,
        out: Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> Tensor:
        """`a @ b` for `a` of shape (..., K) and `b` of shape (K, N), accumulated in fp32.

        The inputs are both fp16, bf16 or fp32, with any strides. The result has their type, or
        fp32 if `out_dtype` or `out` says so. `precision` applies to fp32 inputs.
        """
        result: Tensor = self.matmul_op(a, b, out, out_dtype, precision)
        return result

    def linear(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        activation: str | None = None,
    ) -> Tensor:
        """`activation(x @ weight.T + bias)`, with bias and activation fused into the epilogue.

        `x` is (..., K), `weight` (N, K) and `bias` (N,). `activation` is None or a name such as
        "gelu". docs/api.md lists them.
        """
        result: Tensor = self.linear_op(x, weight, bias, activation)
        return result

    def transpose(self, x: Tensor, *, out: Tensor | None = None) -> Tensor:
        """`x.T` of a matrix, bit for bit, as a new contiguous tensor or in `out`."""
        result: Tensor = self.transpose_op(x, out)
        return result

    def explain(
        self,
        a: Tensor,
        b: Tensor,
        *,
        out: Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> Choice:
        """What `matmul` would do with these arguments, without compiling or multiplying.

        `linear(x, weight)` makes the same choice as `matmul(x, weight.T)`.
        """
        return self.matmul_op.explain(a, b, out, out_dtype, precision)

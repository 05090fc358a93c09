"""The public functions, over the kernels of either back end."""

from collections.abc import Sequence
from typing import cast

import torch

from .dispatch import Choice
from .eager import Eager
from .gradients import needs_preactivation
from .modes import autocast, is_plain, why_no_derivative
from .operands import (
    refuse_if,
    require_tensors,
    why_malformed_linear,
    why_malformed_matmul,
    why_malformed_transpose,
)
from .operators import Operators
from .plans import MatmulPlan
from .routes import Route
from .transpose import TiledTranspose


class Api:
    def __init__(self, module: str, routes: Sequence[Route], transposer: TiledTranspose) -> None:
        """`module` must keep this object as `API`. `routes` are in order of preference."""
        self.__module__ = module
        self.eager = Eager(routes, transposer)
        self.operators = Operators(module.removesuffix(".api"), self.eager)

    def __reduce__(self) -> str:
        """A model that holds one of the functions can be copied and pickled."""
        return "API"

    def matmul(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        *,
        out: torch.Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> torch.Tensor:
        """`a @ b` for `a` of shape (..., K) and `b` of shape (K, N), accumulated in fp32.

        The inputs are both fp16, bf16 or fp32, with any strides. The result has their type, or
        fp32 if `out_dtype` or `out` says so. `precision` applies to fp32 inputs.
        """
        if out is None and torch.is_autocast_enabled("cuda"):
            a, b = autocast(a), autocast(b)
        if is_plain(a, b, out) and a is not None and b is not None:
            return self.eager.matmul(a, b, out, out_dtype, precision)

        require_tensors(a=a, b=b, out=out)
        refuse_if(why_malformed_matmul(a, b, out, out_dtype, precision))
        refuse_if(why_no_derivative(out, a, b))
        out_dtype = out_dtype if out is None else out.dtype
        result: torch.Tensor = self.operators.matmul(a, b, out_dtype, precision)
        return result if out is None else out.copy_(result)

    def linear(
        self,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None = None,
        *,
        activation: str | None = None,
    ) -> torch.Tensor:
        """`activation(x @ weight.T + bias)`, with bias and activation applied to the fp32 sums.

        `x` is (..., K), `weight` (N, K) and `bias` (N,). `activation` is None, "relu", "gelu",
        "gelu_tanh" or "silu".
        """
        if torch.is_autocast_enabled("cuda"):
            x, weight, bias = autocast(x), autocast(weight), autocast(bias)
        if is_plain(x, weight, bias) and x is not None and weight is not None:
            return self.eager.linear(x, weight, bias, activation, False)[0]

        require_tensors(x=x, weight=weight, bias=bias)
        refuse_if(why_malformed_linear(x, weight, bias, activation))
        refuse_if(why_no_derivative(None, x, weight, bias))
        keeps_preactivation = torch.is_grad_enabled() and needs_preactivation(activation)
        results = self.operators.linear(x, weight, bias, activation, keeps_preactivation)
        return cast(torch.Tensor, results[0])

    def transpose(self, x: torch.Tensor, *, out: torch.Tensor | None = None) -> torch.Tensor:
        """`x.T` of a matrix, bit for bit, as a new contiguous tensor or in `out`."""
        if is_plain(x, out) and x is not None:
            return self.eager.transpose(x, out)

        require_tensors(x=x, out=out)
        refuse_if(why_malformed_transpose(x, out))
        refuse_if(why_no_derivative(out, x))
        result: torch.Tensor = self.operators.transpose(x)
        return result if out is None else out.copy_(result)

    def explain(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        *,
        out: torch.Tensor | None = None,
        out_dtype: torch.dtype | None = None,
        precision: str = "ieee",
    ) -> Choice:
        """What `matmul` would do with these arguments, without compiling or multiplying.

        `linear(x, weight)` makes the same choice as `matmul(x, weight.T)`.
        """
        require_tensors(a=a, b=b, out=out)
        if out is None and torch.is_autocast_enabled("cuda"):
            a, b = autocast(a), autocast(b)
        return MatmulPlan(self.eager.routes, a, b, out, out_dtype, precision).choice()

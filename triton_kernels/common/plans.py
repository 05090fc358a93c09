"""Calls that have been checked and decided, and from then on only allocate and launch.

A plan serves all operands of one form: sizes, strides, types, device and alignment.
"""

from collections.abc import Sequence

import torch
from torch.autograd.graph import increment_version

from .device import describe_device, primary_context
from .dispatch import Choice, decide
from .operands import (
    refuse_if,
    why_malformed_linear,
    why_malformed_matmul,
    why_malformed_transpose,
    why_overlapping,
    why_unusable,
)
from .overlap import span
from .product import Product
from .relaunch import Relaunch
from .routes import Route
from .transpose import TiledTranspose


class _OutputGuard:
    """What must be done for a caller's `out` on every call, because it depends on addresses."""

    def __init__(self, inputs: tuple[torch.Tensor, ...], out: torch.Tensor) -> None:
        self._spans, self._out_span = [span(x) for x in inputs], span(out)

    def __call__(self, inputs: tuple[torch.Tensor, ...], out: torch.Tensor) -> None:
        for x, size in zip(inputs, self._spans, strict=True):
            if -self._out_span < out.data_ptr() - x.data_ptr() < size:
                refuse_if(why_overlapping(inputs, out))
        increment_version(out)  # or autograd would not notice that a saved tensor has changed


class MatmulPlan:
    def __init__(
        self,
        routes: Sequence[Route],
        a: torch.Tensor,
        b: torch.Tensor,
        out: torch.Tensor | None,
        out_dtype: torch.dtype | None,
        precision: str,
    ) -> None:
        refuse_if(why_malformed_matmul(a, b, out, out_dtype, precision))
        refuse_if(why_unusable((a, b), out))
        self._shape = (*a.shape[:-1], b.shape[1])
        self._dtype = (out_dtype or a.dtype) if out is None else out.dtype
        if out is not None:
            self._guard = _OutputGuard((a, b), out)
        self._product = None
        if a.numel() and b.numel():
            device = describe_device(a.device)
            self._product = Product(decide(routes, a, b, out, self._dtype, precision, device))

    def choice(self) -> Choice:
        return self._product.decision.choice() if self._product else Choice("", "", ())

    def run(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor | None) -> torch.Tensor:
        if out is None:
            out = a.new_empty(*self._shape, dtype=self._dtype)
        else:
            self._guard((a, b), out)
        if self._product is None:
            return out.zero_()
        self._product.run(a, b, out)
        return out


class LinearPlan:
    def __init__(
        self,
        routes: Sequence[Route],
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        activation: str | None,
        keeps_preactivation: bool,
    ) -> None:
        refuse_if(why_malformed_linear(x, weight, bias, activation))
        refuse_if(why_unusable((x, weight) if bias is None else (x, weight, bias), None))
        n, k = weight.shape
        self._shape, self._keeps_preactivation = (*x.shape[:-1], n), keeps_preactivation
        self._copies_bias = bias is not None and (
            bias.shape != (n,) or bias.stride() != (1,) or bias.is_neg()
        )
        self._has_no_terms = k == 0
        if self._has_no_terms:
            x, weight = _one_zero_term(x), _one_zero_term(weight)
        self._product = None
        if x.numel() and n:
            decision = decide(routes, x, weight.T, None, x.dtype, "ieee", describe_device(x.device))
            self._product = Product(decision, activation)

    def run(
        self,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        out: torch.Tensor | None,
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """`out` is not checked: it must be like a new tensor."""
        if out is None:
            out = x.new_empty(*self._shape)
        preactivation = torch.empty_like(out) if self._keeps_preactivation else None
        if self._product:
            if self._has_no_terms:
                x, weight = _one_zero_term(x), _one_zero_term(weight)
            if self._copies_bias and bias is not None:
                bias = bias.new_empty(self._shape[-1]).copy_(bias)
            self._product.run(x, weight.t(), out, bias, preactivation)
        return out, preactivation


def _one_zero_term(x: torch.Tensor) -> torch.Tensor:
    """With K = 0 there is still a bias and an activation to apply, and kernels need a step."""
    return x.new_zeros(*x.shape[:-1], 1)


class TransposePlan:
    def __init__(self, stage: TiledTranspose, x: torch.Tensor, out: torch.Tensor | None) -> None:
        refuse_if(why_malformed_transpose(x, out) or why_unusable((x,), out))
        self._shape, self._relaunch = (x.shape[1], x.shape[0]), None
        if out is None:
            out = x.new_empty(*self._shape)
        else:
            self._guard = _OutputGuard((x,), out)
        if x.numel() and not stage.why_unsupported(x, out):
            with primary_context(x.device):
                self._relaunch = Relaunch([stage.plan(x, out, describe_device(x.device))], (x, out))

    def run(self, x: torch.Tensor, out: torch.Tensor | None) -> torch.Tensor:
        if out is None:
            out = x.new_empty(*self._shape)
        else:
            self._guard((x,), out)
        if self._relaunch is None:
            return out.copy_(x.T)  # other views need a copy anyway, which may as well be the result
        self._relaunch((x, out))
        return out

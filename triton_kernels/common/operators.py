"""The operations as torch operators, which autograd records and `torch.compile` can trace."""

import re
from collections.abc import Callable
from typing import Any

import torch

from .eager import Eager
from .gradients import LinearGradient, MatmulGradient
from .modes import is_plain


class Operators:
    """Not `torch.library.custom_op`: its first call imports the compiler, which takes seconds."""

    def __init__(self, name: str, eager: Eager) -> None:
        self._eager, self._library = eager, torch.library.Library(_free_namespace(name), "DEF")
        matmul, linear = MatmulGradient(self._multiply), LinearGradient(self._multiply)
        self.matmul = self._define(
            "matmul(Tensor a, Tensor b, ScalarType? out_dtype, str precision) -> Tensor",
            lambda a, b, out_dtype, precision: eager.matmul(a, b, None, out_dtype, precision),
            lambda a, b, dtype, _: a.new_empty(*a.shape[:-1], b.shape[1], dtype=dtype or a.dtype),
            matmul.backward,
            matmul.save,
        )
        self.linear = self._define(
            "linear(Tensor x, Tensor weight, Tensor? bias, str? activation, "
            "bool keeps_preactivation) -> (Tensor, Tensor)",
            self._linear,
            _linear_results,
            linear.backward,
            linear.save,
        )
        self.transpose = self._define(
            "transpose(Tensor x) -> Tensor",
            lambda x: eager.transpose(x, None),
            lambda x: x.new_empty(x.shape[1], x.shape[0]),
            lambda ctx, grad: self.transpose(grad),
        )

    def _define(
        self,
        schema: str,
        compute: Callable[..., object],
        allocate: Callable[..., object],
        backward: Callable[..., object],
        save: Callable[..., None] | None = None,
    ) -> Any:
        library = self._library
        name = library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        operator = getattr(getattr(torch.ops, library.ns), name).default
        library.impl(name, compute, "CompositeExplicitAutograd")
        torch.library.register_fake(operator, allocate, lib=library)
        torch.library.register_autograd(operator, backward, setup_context=save, lib=library)
        return operator

    def _multiply(self, a: torch.Tensor, b: torch.Tensor, precision: str) -> Any:
        if is_plain(a, b):
            return self._eager.matmul(a, b, None, None, precision)
        return self.matmul(a, b, None, precision)

    def _linear(self, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
        result, preactivation = self._eager.linear(*arguments)
        return result, result.new_empty(0) if preactivation is None else preactivation


def _linear_results(
    x: torch.Tensor, weight: torch.Tensor, bias: object, activation: object, keeps: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    shape = (*x.shape[:-1], weight.shape[0])
    return x.new_empty(shape), x.new_empty(shape if keeps else (0,))


def _free_namespace(name: str) -> str:
    """Several copies of the package can be loaded at once, even under one name."""
    name = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
    while hasattr(getattr(torch.ops, name), "matmul"):
        name += "_"
    return name

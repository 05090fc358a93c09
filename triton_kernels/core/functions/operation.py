"""What every public function has: a torch operator, and a memory of the forms of its calls."""

import threading
from collections.abc import Callable
from typing import Any

import torch

from ..problem import VECTOR_BYTES

FORMS_PER_THREAD = 256
Run = Callable[..., torch.Tensor]
"""A function of a call's tensors, which only allocates and launches."""


class _Prepared(threading.local):
    def __init__(self) -> None:
        self.by_form: dict[tuple[object, ...], Run] = {}


class Operation:
    """A form of call (sizes, strides, types, devices, alignment) is checked and planned once."""

    schema: str
    """Of its operator, which autograd records and `torch.compile` can trace."""
    compute: Callable[..., Any]
    allocate: Callable[..., Any]
    backward: Callable[..., Any]
    save: Callable[..., None] | None = None
    prepare: Callable[..., Run]

    def __init__(self, api: Any) -> None:
        # Not `torch.library.custom_op`: its first call imports the compiler, which takes seconds.
        self.api, self.prepared, library = api, _Prepared(), api.operators
        self._name = library.define(self.schema, tags=[torch.Tag.pt2_compliant_tag])
        self.operator = getattr(getattr(torch.ops, library.ns), self._name).default
        library.impl(self._name, self.compute, "CompositeExplicitAutograd")
        torch.library.register_fake(self.operator, self.allocate, lib=library)
        torch.library.register_autograd(
            self.operator, self.backward, setup_context=self.save, lib=library
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.api, f"{self._name}_op")

    def remember(self, form: tuple[object, ...], *arguments: object) -> Run:
        """For a form that `prepared` lacks. Callers look there first, to save the host a call."""
        by_form = self.prepared.by_form
        by_form[form] = function = self.prepare(*arguments)
        if len(by_form) > FORMS_PER_THREAD:
            del by_form[next(iter(by_form))]
        return function


def form_of(x: torch.Tensor | None) -> object:
    if x is None:
        return None
    try:
        return x.shape, x.stride(), x.dtype, x.get_device(), x.data_ptr() % VECTOR_BYTES, x.is_neg()
    except RuntimeError:
        return object()  # it has no strides, and the checks will name its kind

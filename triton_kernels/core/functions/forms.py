"""Each form of call (sizes, strides, types, devices, alignment) is checked and planned once."""

import threading
from collections.abc import Callable
from typing import Any

import torch

from ..problem import VECTOR_BYTES

FORMS_PER_THREAD = 256


class PerForm(threading.local):
    """`prepare` takes the tensors and the options, and returns a function of the tensors alone."""

    def __init__(self, prepare: Callable[..., Callable[..., Any]]) -> None:
        self._prepare = prepare
        self._prepared: dict[tuple[object, ...], Callable[..., Any]] = {}

    def __call__(self, tensors: tuple[torch.Tensor | None, ...], *options: object) -> Any:
        form, prepared = (*map(_form, tensors), *options), self._prepared
        if (function := prepared.get(form)) is None:
            function = prepared[form] = self._prepare(*tensors, *options)
            if len(prepared) > FORMS_PER_THREAD:
                del prepared[next(iter(prepared))]
        return function(*tensors)


def _form(x: torch.Tensor | None) -> object:
    if x is None:
        return None
    try:
        return x.shape, x.stride(), x.dtype, x.get_device(), x.data_ptr() % VECTOR_BYTES, x.is_neg()
    except RuntimeError:
        return object()  # it has no strides, and the checks will name its kind

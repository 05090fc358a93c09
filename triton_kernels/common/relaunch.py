"""Repeating launches on other tensors, at little cost to the host."""

import threading
from collections.abc import Sequence
from typing import Any

import torch

from .launch import Launch, raw_stream

_binding = threading.Lock()  # Triton's loader is not safe to enter twice


class Relaunch:
    """Holds no tensor. It rewrites the kernels' arguments on each call, so it serves one thread."""

    def __init__(self, launches: Sequence[Launch], tensors: Sequence[Any]) -> None:
        """`tensors` are the distinct objects that the launches were planned with."""
        with _binding:
            bindings = [launch.bind() for launch in launches]
        places = {id(tensor): place for place, tensor in enumerate(tensors)}
        self._aims = [(places[id(x)], aim) for binding in bindings for x, aim in binding.pointers]
        self._starts = [binding.start for binding in bindings]
        self._index = tensors[0].get_device()

    def __call__(self, tensors: Sequence[Any]) -> None:
        """With tensors of the same forms, in the same places."""
        if torch._C._cuda_getDevice() != self._index:
            with torch.cuda.device(self._index):
                self(tensors)
            return
        for place, aim in self._aims:
            aim(tensors[place].data_ptr())
        stream = raw_stream(self._index)
        for start in self._starts:
            start(stream)

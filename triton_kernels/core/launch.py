"""Loaded kernels with their arguments packed. From call to call, only the addresses change."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from .problem import Operand, primary_context

Tensors = Mapping[str, Any]
"""By the names of their operands."""

# torch's Python layer over these would cost as much as the launch. Its CPU builds lack them.
current_device: Any = getattr(torch._C, "_cuda_getDevice", None)
raw_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)

loading = threading.Lock()  # Triton's loader is not safe to enter twice


class Binding(NamedTuple):
    setters: Sequence[tuple[str, Callable[[int], object]]]
    """For each argument that holds an address: the operand's name, and how to set it."""
    start: Callable[[int], object]
    """Launches on a raw stream of the current device."""


class KernelCall(Protocol):
    """One kernel of either language, with its grid, and with operands in place of tensors."""

    def compile(self) -> Any:
        """Needs no GPU."""

    def run(self, tensors: Tensors) -> object:
        """Launch once, on the current stream."""

    def bind(self) -> Binding:
        """Load it on the current device."""


class Copy(NamedTuple):
    """An operand that the kernel cannot use in place, and the one that it uses instead."""

    original: Operand
    temporary: Operand

    def view(self, tensors: Tensors) -> Any:
        """The temporary, in a shape that torch can copy the original to and from."""
        x, original = self.temporary, tensors[self.original.name]
        matrix = tensors[x.name].as_strided((x.rows, x.cols), x.strides)
        return matrix.view(*original.shape[:-1], x.cols)


class Launch:
    """Holds no tensor. It rewrites the kernels' arguments on each call, so it serves one thread."""

    def __init__(
        self,
        calls: Sequence[KernelCall],
        temporaries: Sequence[Operand],
        copies: Sequence[Copy],
        device: torch.device,
    ) -> None:
        """`copies` are those that torch makes."""
        with primary_context(device), loading:
            bindings = [call.bind() for call in calls]
        self._setters = [setter for binding in bindings for setter in binding.setters]
        self._starts = [binding.start for binding in bindings]
        self._temporaries, self.copies, self._index = temporaries, copies, device.index

    def run(self, tensors: dict[str, Any]) -> None:
        if current_device() != self._index:
            with torch.cuda.device(self._index):
                return self.run(tensors)
        if self._temporaries:
            self._stage(tensors)
        for name, set_address in self._setters:
            set_address(tensors[name].data_ptr())
        stream = raw_stream(self._index)
        for start in self._starts:
            start(stream)
        for copy in self.copies:
            if copy.original.name == "out":
                tensors["out"].copy_(copy.view(tensors))

    def _stage(self, tensors: dict[str, Any]) -> None:
        for operand in self._temporaries:  # anew, so that streams cannot race for them
            tensors[operand.name] = operand.allocate(tensors["out"])
        for copy in self.copies:
            if copy.original.name != "out":
                copy.view(tensors).copy_(tensors[copy.original.name])

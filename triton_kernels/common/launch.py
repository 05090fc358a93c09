"""A kernel launch in either language, and how it is repeated on other tensors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch

Aim = Callable[[int], object]
"""Points one of a kernel's arguments at another address."""


class Binding(NamedTuple):
    """A loaded kernel with its arguments packed. Only `pointers` refers to any tensor."""

    pointers: Sequence[tuple[torch.Tensor, Aim]]
    """Each of the planned tensors, as that very object, and how to replace it."""
    start: Callable[[int], object]
    """Launches on a raw stream of the current device."""


class Launch(Protocol):
    def run(self) -> object:
        """Launch once, on the current stream."""

    def bind(self) -> Binding:
        """For any tensors with the same sizes, strides, types and alignment."""


def raw_stream(device_index: int) -> int:
    """`torch.cuda.current_stream()` would cost as much as the launch."""
    return torch._C._cuda_getCurrentRawStream(device_index)

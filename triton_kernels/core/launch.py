"""Loaded kernels with their arguments packed. From call to call, only the addresses change."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import torch

from .problem import Operand, primary_context

Tensors = Mapping[str, Any]
"""By the names of their operands."""

# torch's Python layer over these would cost as much as the launch. Its CPU builds lack them.
current_device: Any = getattr(torch._C, "_cuda_getDevice", None)
raw_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
empty_strided = vars(torch._C._dynamo.guards)["_empty_strided_cuda"]  # as Inductor allocates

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

    def views(self, tensors: Tensors) -> tuple[Any, Any]:
        """The original and the temporary, in shapes that torch can copy between."""
        (x, temporary), original = self, tensors[self.original.tensor]
        if x.batch_dims:
            own = original.stride()[-2:][:: 1 if x.name == x.tensor else -1]
            return _distinct(original, x, own), _distinct(tensors[temporary.name], temporary)
        matrix = tensors[temporary.name].as_strided((x.rows, x.cols), temporary.strides)
        if x.pitch:
            return original.as_strided((x.rows, x.cols), x.strides), matrix
        matrix = matrix if x.name == x.tensor else matrix.T
        rows = (tensors["out"] if x.name == "residual" else original).shape[:-1]
        return original, matrix.view(*rows, matrix.shape[1])  # a bias or residual is broadcast


def _distinct(tensor: Any, x: Operand, strides: Sequence[int] = ()) -> Any:
    """The matrices of a batch, each once."""
    dims = [dim for dim in x.batch_dims if dim[1]]
    sizes = [*(size for size, _ in dims), x.rows, x.cols]
    return tensor.as_strided(sizes, [*(stride for _, stride in dims), *(strides or x.strides)])


class Allocation(NamedTuple):
    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    zeroed: bool = False

    @classmethod
    def flat(cls, x: Operand) -> Self:
        return cls(x.name, (x.extent,), (1,), x.dtype, x.starts_as_zeros)

    @classmethod
    def of(cls, x: Operand, shape: Sequence[int]) -> Self:
        """In a shape whose last dimension is the columns, and whose others make the rows."""
        strides = [1, x.pitch if x.rows > 1 else x.cols]
        for size in shape[-2:0:-1]:
            strides.append(strides[-1] * size)
        return cls(x.name, tuple(shape), tuple(reversed(strides[: len(shape)])), x.dtype)


class Launch:
    """Holds no tensor. It rewrites the kernels' arguments on each call, so it serves one thread."""

    def __init__(
        self,
        calls: Sequence[KernelCall],
        allocations: Sequence[Allocation],
        copies: Sequence[Copy],
        device: torch.device,
    ) -> None:
        """`copies` are those that torch makes."""
        with primary_context(device), loading:
            bindings = [call.bind() for call in calls]
        self._setters = [
            (name.removesuffix(".T"), setter) for each in bindings for name, setter in each.setters
        ]
        self._starts = [binding.start for binding in bindings]
        self._allocations: list[Any] = [tuple(x) for x in allocations]
        self._copies_in = [copy for copy in copies if copy.original.name != "out"]
        self._copies_out = [copy for copy in copies if copy.original.name == "out"]
        self._index = device.index

    def run(self, tensors: dict[str, Any]) -> dict[str, Any]:
        """Returns `tensors` with the allocations. They are new, so streams cannot race for them."""
        if current_device() != self._index:
            with torch.cuda.device(self._index):
                return self.run(tensors)
        for name, shape, strides, dtype, zeroed in self._allocations:
            tensors[name] = x = empty_strided(shape, strides, dtype)
            if zeroed:
                x.zero_()
        for copy in self._copies_in:
            original, temporary = copy.views(tensors)
            temporary.copy_(original)
        for name, set_address in self._setters:
            set_address(tensors[name].data_ptr())
        stream = raw_stream(self._index)
        for start in self._starts:
            start(stream)
        for copy in self._copies_out:
            original, temporary = copy.views(tensors)
            original.copy_(temporary)
        return tensors


Run = Callable[[dict[str, Any]], dict[str, Any]]
"""Only allocates and launches, as `Launch.run` does."""


def in_turn(launches: Sequence[Launch]) -> Run:
    def run(tensors: dict[str, Any]) -> dict[str, Any]:
        for launch in launches:
            launch.run(tensors)
        return tensors

    return run

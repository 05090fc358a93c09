"""Launching a compiled Triton kernel through the driver, with its arguments packed once.

Triton's own launcher converts every argument and encodes every descriptor on each call, which takes
the host longer than the launch itself.
"""

import ctypes
import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_int64, c_uint32, c_uint64, c_void_p
from typing import Any, NoReturn

from .core.launch import Binding
from .core.plan.batches import tensor_map_of
from .core.problem import Operand
from .include.tma import ELEMENT_TYPES, TFLOAT32, Descriptor

_MAP_BYTES = 128
# From the driver's enumerations.
_PROMOTES_128_BYTES, _PROMOTES_256_BYTES = 2, 3
_CLUSTER_DIMENSION, _CLUSTER_POLICY, _SPREAD, _DEPENDENT_LAUNCH = 4, 5, 1, 6

_EVERY_ELEMENT = (c_uint32 * 5)(1, 1, 1, 1, 1)
_Attribute = c_uint32 * 18  # an id, padding, and 64 bytes of value


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid_block_and_shared_bytes", c_uint32 * 7),
        ("stream", c_void_p),
        ("attributes", c_void_p),
        ("attribute_count", c_uint32),
    )


def leaves_of(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple) and not isinstance(value, Operand):
            yield from leaves_of(value)
        else:
            yield value


class Packer:
    """Of a loaded kernel. Raises TypeError unless its PTX takes just what this would pass."""

    def __init__(self, kernel: Any) -> None:
        about = kernel.metadata
        self.kernel, self._types = kernel, list(leaves_of(kernel.src.signature.values()))
        self._boxes = [(x["swizzle"], x["block_size"][::-1]) for x in about.tensordesc_meta or ()]
        sizes = [size for name in self._types for size in _sizes_of(name)]
        header = re.search(r"\.entry[^(]*\(([^)]*)", kernel.asm["ptx"])
        found = re.findall(
            r"\.param.*?\.[bsu](\d+)[^,\[]*(?:\[(\d+))?", header[1] if header else ""
        )
        self._scratch_pointers = len(found) - len(sizes)
        if (
            [int(count or int(bits) // 8) for bits, count in found]
            != [*sizes, *[8] * self._scratch_pointers]
            or sizes.count(_MAP_BYTES) != len(self._boxes)
            or about.global_scratch_size
            or about.profile_scratch_size
        ):
            raise TypeError("the kernel's parameters are not the expected ones")

    def bind(self, leaves: Sequence[Any], programs: int, cluster: int, in_tf32: bool) -> Binding:
        """`cluster` is beside the kernel's own `num_ctas`."""
        # A number takes 8 bytes of `slots`, of which the driver may read only the low half.
        numbers: list[int] = []
        maps, pointers, boxes = {}, {}, iter(self._boxes)
        for x, name in zip(leaves, self._types, strict=False):  # the rest are constants
            if isinstance(x, Descriptor):
                shape, strides = tensor_map_of(x.operand, x.view)
                promotion = _PROMOTES_256_BYTES if x.fetches_next_line else _PROMOTES_128_BYTES
                encoded = _encode(x.operand.dtype, shape, strides, *next(boxes), in_tf32, promotion)
                maps[len(numbers)] = x.operand.name, encoded
                numbers += 0, *shape, *strides
            elif isinstance(x, Operand):
                pointers[len(numbers)] = x.name
                numbers.append(0)
            elif name != "constexpr":
                numbers.append(x)
        count = len(numbers) + self._scratch_pointers
        slots = (c_int64 * count)(*numbers)
        first = ctypes.addressof(slots)
        table = (c_void_p * count)(*range(first, first + 8 * count, 8))
        setters = [(name, functools.partial(slots.__setitem__, i)) for i, name in pointers.items()]
        for i, (name, tensor_map) in maps.items():
            table[i] = ctypes.addressof(tensor_map)
            setters.append((name, _address_setter(tensor_map)))

        about = self.kernel.metadata
        attributes = _attributes(about.num_ctas * cluster, about.launch_pdl)
        sizes = programs * about.num_ctas, 1, 1, 32 * about.num_warps, 1, 1, about.shared
        config = _LaunchConfig(sizes, None, ctypes.addressof(attributes), len(attributes))
        arguments = ctypes.byref(config), c_void_p(self.kernel.function), table, None
        launch = _driver().cuLaunchKernelEx

        def start(stream: int, kept_alive: object = (slots, maps)) -> None:
            config.stream = stream
            if status := launch(*arguments):
                _fail("cuLaunchKernelEx", status)

        return Binding(setters, start)


def _sizes_of(name: str) -> list[int]:
    if name.startswith("tensordesc<"):
        rank = name.partition("]")[0].count(",") + 1
        return [_MAP_BYTES, *[4] * rank, *[8] * rank]  # with its shape and strides
    if name not in ("constexpr", "i32", "i64") and name[0] != "*":
        raise TypeError(f"an argument of type {name}")
    return [] if name == "constexpr" else [4 if name == "i32" else 8]


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@functools.cache
def _attributes(cluster: int, is_dependent: bool) -> Any:
    wanted = [(_DEPENDENT_LAUNCH, 0, 1)] * is_dependent
    clustered = [(_CLUSTER_DIMENSION, 0, cluster, 1, 1), (_CLUSTER_POLICY, 0, _SPREAD)]
    every: Any = [*wanted, *clustered] if cluster > 1 else wanted
    return (_Attribute * len(every))(*every)


def _encode(
    dtype: Any,
    shape: Sequence[int],
    strides: Sequence[int],
    swizzle: int,
    box: Sequence[int],
    in_tf32: bool,
    promotion: int,
) -> Any:
    """With no address yet."""
    memory = (ctypes.c_char * (2 * _MAP_BYTES))()
    to_aligned = -ctypes.addressof(memory) % _MAP_BYTES
    tensor_map = (ctypes.c_char * _MAP_BYTES).from_buffer(memory, to_aligned)
    kind, rank = TFLOAT32 if in_tf32 else ELEMENT_TYPES[dtype], len(shape)
    extents = (c_uint64 * rank)(*shape[::-1])
    pitches = (c_uint64 * rank)(*(stride * dtype.itemsize for stride in strides[-2::-1]))
    sizes = rank, None, extents, pitches, (c_uint32 * rank)(*box), _EVERY_ELEMENT
    encode = _driver().cuTensorMapEncodeTiled
    if status := encode(tensor_map, kind, *sizes, 0, swizzle, promotion, 0):
        _fail("cuTensorMapEncodeTiled", status)
    return tensor_map


def _address_setter(tensor_map: Any) -> Any:
    replace_address, current = _driver().cuTensorMapReplaceAddress, c_uint64()

    def set_address(address: int) -> None:
        if address != current.value:
            current.value = address
            if status := replace_address(tensor_map, current):
                current.value = 0
                _fail("cuTensorMapReplaceAddress", status)

    return set_address


def _fail(function: str, status: int) -> NoReturn:
    _driver().cuGetErrorString(status, ctypes.byref(text := ctypes.c_char_p()))
    raise RuntimeError(f"{function} failed with {status}: {(text.value or b'').decode()}")

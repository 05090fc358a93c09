"""Kernel arguments, and how each is packed for the driver with a way to set its address."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from cuda.bindings import driver

from gemm_suite.triton_kernels.core.plan.batches import View, tensor_map_of
from gemm_suite.triton_kernels.core.problem import FP8_NAMES, LINE, Operand

from .errors import checked, failure

_TMA_TYPES = {
    torch.bfloat16: driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    torch.float16: driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
    torch.float32: driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
    **dict.fromkeys(FP8_NAMES, driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_UINT8),
}
_TF32 = driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_TFLOAT32


@dataclass(frozen=True)
class Pointer:
    operand: Operand


@dataclass(frozen=True)
class TensorMap:
    """That of tma.cuh: boxes `width` bytes wide, swizzled, and zero past the edges."""

    operand: Operand | None
    box_rows: int
    rounds_to_tf32: bool = False
    view: View = "matrix"
    width: int = 128
    promotion: int = 0
    """The bytes that the L2 fetches with each read. By default two lines, if rows start at one."""


@dataclass(frozen=True)
class Struct:
    """Of 64-bit fields: numbers, and the addresses of operands."""

    fields: Sequence[int | Operand | None]


Argument = int | Pointer | TensorMap | Struct | Operand | list[Operand | None]
"""An operand is the `Matrix` of matrix.cuh, as it is stored. A list is a struct of those."""


class _Matrix(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("pitch", ctypes.c_int64),
        ("rows", ctypes.c_int32),
        ("cols", ctypes.c_int32),
    )


def pack(argument: Argument, setters: list[tuple[str, Callable[[int], object]]]) -> Any:
    """Returns a ctypes value or a CUtensorMap, and adds to `setters`."""
    packed: Any
    match argument:
        case int():
            return ctypes.c_int32(argument)
        case Pointer(x):
            packed = ctypes.c_void_p()
            setters.append((x.name, functools.partial(setattr, packed, "value")))
        case TensorMap(Operand() as x):
            packed = _encode(x, argument)
            setters.append((x.name, _address_setter(packed)))
        case TensorMap():
            return _unused_map()
        case Struct(fields):
            packed = (ctypes.c_int64 * len(fields))()
            for i, field in enumerate(fields):
                if isinstance(field, Operand):
                    setters.append((field.name, functools.partial(packed.__setitem__, i)))
                elif field:
                    packed[i] = field
        case Operand():
            return pack([argument], setters)
        case _:
            packed = (_Matrix * len(argument))()
            for matrix, each in zip(packed, argument, strict=True):
                if each:
                    matrix.pitch, (matrix.rows, matrix.cols) = each.pitch, each.stored_shape
                    setters.append((each.name, functools.partial(setattr, matrix, "data")))
    return packed


_unused_map = functools.cache(driver.CUtensorMap)
_u32, _u64 = functools.cache(driver.cuuint32_t), functools.lru_cache(256)(driver.cuuint64_t)


def _address_setter(tensor_map: Any) -> Callable[[int], None]:
    replace_address, current = driver.cuTensorMapReplaceAddress, 0

    def set_address(address: int) -> None:
        nonlocal current
        if address != current:
            if status := replace_address(tensor_map, address)[0]:
                raise failure(replace_address, status)
            current = address

    return set_address


def _encode(x: Operand, box: TensorMap) -> Any:
    promotion = box.promotion or (2 * LINE if x.alignment == LINE else LINE)
    sizes, strides = tensor_map_of(x, box.view)
    rank, size = len(sizes), x.dtype.itemsize
    return checked(
        driver.cuTensorMapEncodeTiled,
        _TF32 if box.rounds_to_tf32 else _TMA_TYPES[x.dtype],
        rank,
        0,  # each launch sets the address
        [_u64(each) for each in reversed(sizes)],
        [_u64(each * size) for each in strides[-2::-1]],
        [_u32(box.width // size), _u32(box.box_rows), *[_u32(1)] * (rank - 2)],
        [_u32(1)] * rank,
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{box.width}B"),
        getattr(driver.CUtensorMapL2promotion, f"CU_TENSOR_MAP_L2_PROMOTION_L2_{promotion}B"),
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )

"""Tensors as kernel arguments. Each can later be aimed at another tensor of the same form."""

import ctypes
import functools
from typing import Any

import torch
from cuda.bindings import driver

from gemm_suite.triton_kernels.common.layout import LINE, pitch, row_alignment
from gemm_suite.triton_kernels.common.stage import Call

from .driver import Argument, call

_SWIZZLE_BYTES = 128
_TMA_TYPES = {
    torch.bfloat16: driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    torch.float16: driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
    torch.float32: driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
}


class _Matrix(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("pitch", ctypes.c_int64),
        ("rows", ctypes.c_int32),
        ("cols", ctypes.c_int32),
    )


def matrix(x: torch.Tensor | None, transposed: bool = False) -> Argument:
    """The `Matrix` of matrix.cuh, of `x` as it is stored."""
    return _matrices([x], transposed)


def output(of: Call) -> Argument:
    """The `Output` of fusion.cuh. A kernel that takes a plain `Matrix` reads only the start."""
    return _matrices([of.out, of.fusion.bias, of.fusion.preactivation])


def _matrices(tensors: list[torch.Tensor | None], transposed: bool = False) -> Argument:
    packed, pointers = (_Matrix * len(tensors))(), []
    for place, x in enumerate(tensors):
        if x is not None:
            stored = x.T if transposed else x
            packed[place] = _Matrix(x.data_ptr(), pitch(stored), *stored.shape)
            pointers.append((x, functools.partial(setattr, packed[place], "data")))
    return Argument(packed, pointers)


def plain(value: torch.Tensor | int) -> Argument:
    """A pointer, or an `int`."""
    if isinstance(value, int):
        return Argument(ctypes.c_int32(value))
    pointer = ctypes.c_void_p(value.data_ptr())
    return Argument(pointer, [(value, functools.partial(setattr, pointer, "value"))])


def tensor_map(x: torch.Tensor | None, box_rows: int, transposed: bool = False) -> Argument:
    """The `TensorMap` of tma.cuh: boxes 128 bytes wide, swizzled, and zero past the edges."""
    if x is None:
        return Argument(driver.CUtensorMap())
    encoded = _encode(x.T if transposed else x, box_rows)
    aim = functools.partial(call, driver.cuTensorMapReplaceAddress, encoded)
    return Argument(encoded, [(x, aim)])


def _encode(x: torch.Tensor, box_rows: int) -> Any:
    rows, columns = x.shape
    # The L2 can fetch the next line with each. Where rows straddle lines, that only overloads it.
    fetched = 2 * LINE if row_alignment(x) == LINE else LINE
    u32, u64 = driver.cuuint32_t, driver.cuuint64_t
    return call(
        driver.cuTensorMapEncodeTiled,
        _TMA_TYPES[x.dtype],
        2,
        x.data_ptr(),
        [u64(columns), u64(rows)],
        [u64(pitch(x) * x.itemsize)],
        [u32(_SWIZZLE_BYTES // x.itemsize), u32(box_rows)],
        [u32(1), u32(1)],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        getattr(driver.CUtensorMapL2promotion, f"CU_TENSOR_MAP_L2_PROMOTION_L2_{fetched}B"),
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )

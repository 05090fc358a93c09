"""Row-major tensors as kernel arguments."""

import ctypes
from typing import Any

import torch
from cuda.bindings import driver

from gemm_suite.triton_kernels.common.layout import pitch

from .driver import call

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


def matrix(x: torch.Tensor) -> ctypes.Structure:
    """The `Matrix` of matrix.cuh."""
    return _Matrix(x.data_ptr(), pitch(x), *x.shape)


def plain(value: torch.Tensor | int) -> object:
    """A pointer, or an `int`."""
    return ctypes.c_int32(value) if isinstance(value, int) else ctypes.c_void_p(value.data_ptr())


def tensor_map(x: torch.Tensor, box_rows: int) -> Any:
    """The `TensorMap` of tma.cuh: boxes 128 bytes wide, swizzled, and zero past the edges."""
    rows, columns = x.shape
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
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )

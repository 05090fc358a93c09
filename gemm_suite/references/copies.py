"""The libraries' transposes, and plain copies, which are the ceiling for any transpose."""

import ctypes
import functools
from dataclasses import replace
from typing import Any

import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

from gemm_suite.cuda.errors import DriverError
from gemm_suite.triton_kernels.core.plan.needs import DATA_MOVEMENT
from gemm_suite.triton_kernels.core.problem import Operand

from .function import Function

_AS_IS, _TRANSPOSED = 0, 1  # cublasOperation_t


def _run_geam(x: torch.Tensor, out: torch.Tensor) -> None:
    # torch's handle, which is bound to the current stream. To cuBLAS, a row is a column.
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    source, target = (
        (ctypes.c_void_p(t.data_ptr()), ctypes.c_int64(Operand.of("", t).row_major().pitch))
        for t in (x, out)
    )
    sizes = map(ctypes.c_int64, x.shape)
    if status := _geam()(handle, _TRANSPOSED, _AS_IS, *sizes, one, *source, zero, *target, *target):
        raise DriverError(f"cublasSgeam failed with status {status}")


@functools.cache
def _geam() -> Any:
    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path).cublasSgeam_64


GEAM = Function("cublasSgeam", _run_geam, replace(DATA_MOVEMENT, dtypes=(torch.float32,)))
TORCH_TRANSPOSE = Function("out.copy_(x.T)", lambda x, out: out.copy_(x.T), DATA_MOVEMENT)

# A graph may hand a memcpy to the copy engines, so a kernel that copies is tried as well.
COPIES = (
    Function("memcpy", lambda x, out: out.view(x.shape).copy_(x)),
    Function("element-wise kernel", lambda x, out: torch.mul(x, 1, out=out.view(x.shape))),
)


def _first_of(x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    return x.view(-1)[: out.numel()].view(out.shape)


PARTIAL_COPIES = (
    Function("memcpy", lambda x, out: out.copy_(_first_of(x, out))),
    Function("element-wise kernel", lambda x, out: torch.mul(_first_of(x, out), 1, out=out)),
)
"""Of as much of `x` as `out` holds."""

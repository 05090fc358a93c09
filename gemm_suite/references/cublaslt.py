"""cuBLASLt itself, for the algorithms that its heuristics rank first. `torch.mm` runs only one."""

import ctypes
import functools
import math
from ctypes import byref, c_float, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

from gemm_suite.cuda.errors import DriverError
from gemm_suite.triton_kernels.core.plan.needs import DATA_MOVEMENT, in_any_layout
from gemm_suite.triton_kernels.core.problem import Operand

from .cublas import WORKSPACE_BYTES
from .function import Function

_RANKED = 8
# From cublasLt.h and the headers that it includes.
_TYPES = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 14}
_COMPUTE_IN_FP32 = 68
_TRANSPOSES = 3, 4
_MOST_WORKSPACE, _REDUCTION_SCHEMES, _FIRST_ALIGNMENT = 1, 3, 5
_PARTIAL_SUMS_IN_FP32 = 2
_Result = c_uint64 * 12  # it starts with the algorithm


class _Matmul(NamedTuple):
    description: c_void_p
    layouts: list[c_void_p]
    ranked: list[Any]


def _run(place: int, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    """To cuBLAS a row is a column, so it computes `b.T @ a.T`."""
    operands = Operand.of("b", b), Operand.of("a", a), Operand.of("out", out).row_major()
    alignments = tuple(math.gcd(x.data_ptr(), 256) for x in (b, a, out, out))
    description, layouts, ranked = _matmul(operands, alignments, a.device)
    of_b, of_a, of_out = zip((c_void_p(x.data_ptr()) for x in (b, a, out)), layouts, strict=True)
    workspace = a.new_empty(WORKSPACE_BYTES, dtype=torch.uint8)
    _call(
        "Matmul",
        _handle(),
        description,
        *(byref(c_float(1)), *of_b, *of_a, byref(c_float(0)), *of_out, *of_out),
        ranked[min(place, len(ranked) - 1)],
        c_void_p(workspace.data_ptr()),
        c_size_t(WORKSPACE_BYTES),
        c_void_p(torch.cuda.current_stream().cuda_stream),
    )


@functools.cache
def _matmul(
    operands: tuple[Operand, ...], alignments: tuple[int, ...], device: torch.device
) -> _Matmul:
    description = _create("MatmulDesc", _COMPUTE_IN_FP32, _TYPES[torch.float32])
    for attribute, x in zip(_TRANSPOSES, operands, strict=False):
        _set("MatmulDesc", description, attribute, c_int32(x.transposed))
    layouts = [
        _create("MatrixLayout", _TYPES[x.dtype], *map(c_int64, (*x.stored_shape[::-1], x.pitch)))
        for x in operands
    ]
    preference = _create("MatmulPreference")
    prefer = functools.partial(_set, "MatmulPreference", preference)
    prefer(_MOST_WORKSPACE, c_uint64(WORKSPACE_BYTES))
    prefer(_REDUCTION_SCHEMES, c_uint32(_PARTIAL_SUMS_IN_FP32))
    for attribute, alignment in enumerate(alignments, _FIRST_ALIGNMENT):
        prefer(attribute, c_uint32(alignment))
    results, count = (_Result * _RANKED)(), c_int32()
    asked = description, *layouts, layouts[-1], preference, _RANKED, results, byref(count)
    _call("MatmulAlgoGetHeuristic", _handle(), *asked)
    _call("MatmulPreferenceDestroy", preference)
    if not count.value:
        raise DriverError("cuBLASLt has no algorithm for this product")
    return _Matmul(description, layouts, results[: count.value])


def _handle() -> c_void_p:
    return c_void_p(torch.cuda.current_blas_handle())  # it is also one of cuBLASLt's


def _create(kind: str, *arguments: object) -> c_void_p:
    _call(f"{kind}Create", byref(made := c_void_p()), *arguments)
    return made


def _set(kind: str, target: c_void_p, attribute: int, value: Any) -> None:
    _call(f"{kind}SetAttribute", target, attribute, byref(value), c_size_t(ctypes.sizeof(value)))


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), f"cublasLt{name}")(*arguments):
        raise DriverError(f"cublasLt{name} failed with status {status}")


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(load_nvidia_dynamic_lib("cublasLt").abs_path)


HEURISTICS = [
    Function(
        f"cuBLASLt, the best of its first {_RANKED}",
        functools.partial(_run, place),
        in_any_layout(DATA_MOVEMENT),
    )
    for place in range(_RANKED)
]

"""What one kernel asks of its operands and of the GPU."""

from dataclasses import dataclass, replace

import torch

from .device import Device
from .layout import (
    ROW_ALIGNMENT,
    as_stored,
    has_aligned_rows,
    is_row_major,
    is_transposed,
    is_whole_vectors,
    pitch,
)
from .problem import DTYPE_NAMES, Problem


@dataclass(frozen=True)
class Needs:
    dtypes: tuple[torch.dtype, ...]
    min_capability: int = 75
    hopper_only: bool = False
    takes_transposed_a: bool = False
    takes_transposed_b: bool = False
    aligned_inputs: bool = False
    aligned_output: bool = False
    adapts_to_output: bool = False
    """It takes any output, and is compiled for an aligned one or for the rest."""
    slab_dtype: torch.dtype | None = None
    """What shared memory holds, if not the inputs' own type."""

    def why_not_on(self, device: Device, dtype: torch.dtype) -> str | None:
        if dtype not in self.dtypes:
            names = " or ".join(DTYPE_NAMES[accepted] for accepted in self.dtypes)
            return f"needs {names} inputs, got {DTYPE_NAMES[dtype]}"
        if self.hopper_only and device.capability != 90:
            return f"needs a Hopper GPU (sm_90), and this one is {device.arch}"
        if device.capability < self.min_capability:
            return f"needs sm_{self.min_capability} or later, and this GPU is {device.arch}"
        if dtype == torch.bfloat16 and device.capability < 80:
            return f"needs sm_80 or later for bf16, and this GPU is {device.arch}"
        return None

    def problem(self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> Problem:
        """As this kernel sees these matrices. A single column passes for both layouts."""
        return replace(
            Problem.of(a, b, out),
            a_transposed=self.takes_transposed_a and is_transposed(a),
            b_transposed=self.takes_transposed_b and is_transposed(b),
            aligned_output=self.adapts_to_output and is_whole_vectors(out),
        )

    def why_not_a(self, a: torch.Tensor) -> str | None:
        stored = as_stored(a) if self.takes_transposed_a else a
        return why_not_matrix("a", stored, self.aligned_inputs)

    def why_not_b(self, b: torch.Tensor) -> str | None:
        stored = as_stored(b) if self.takes_transposed_b else b
        return why_not_matrix("b", stored, self.aligned_inputs)

    def why_not_output(self, n: int, dtype: torch.dtype, out: torch.Tensor | None) -> str | None:
        # A vector or TMA store that starts inside a row writes all of its 16 bytes.
        if self.aligned_output and n * dtype.itemsize % ROW_ALIGNMENT:
            return f"needs N to be a multiple of {ROW_ALIGNMENT // dtype.itemsize}, got {n}"
        return None if out is None else why_not_matrix("out", out, self.aligned_output)


def why_not_matrix(name: str, x: torch.Tensor, aligned: bool = False) -> str | None:
    if x.is_neg():
        return f"needs {name} without a pending negation: call resolve_neg()"
    if not is_row_major(x):
        return f"needs {name} to be row-major, got strides {x.stride()}"
    if aligned and not has_aligned_rows(x):
        return (
            f"needs the rows of {name} aligned to {ROW_ALIGNMENT} bytes, got a pitch of "
            f"{pitch(x) * x.itemsize} and an offset of {x.data_ptr() % ROW_ALIGNMENT}"
        )
    return None


def in_any_layout(needs: Needs) -> Needs:
    return replace(needs, takes_transposed_a=True, takes_transposed_b=True)


FP32 = Needs(dtypes=(torch.float32,))
FP32_CP_ASYNC = replace(FP32, min_capability=80, aligned_inputs=True)
TENSOR_CORES = Needs(dtypes=(torch.bfloat16, torch.float16), takes_transposed_b=True)
GLUON_MMA = replace(TENSOR_CORES, min_capability=80)
CP_ASYNC = replace(TENSOR_CORES, min_capability=80, aligned_inputs=True)
TMA_LOADS = replace(CP_ASYNC, hopper_only=True)
TMA_LOADS_AND_STORES = replace(TMA_LOADS, aligned_output=True)
FITTED = replace(in_any_layout(TMA_LOADS), adapts_to_output=True)
SPLIT_PRECISION = in_any_layout(replace(FP32, hopper_only=True, slab_dtype=torch.bfloat16))

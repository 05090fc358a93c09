"""Which problems a kernel takes, and on which GPUs. It refuses all others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from ..problem import ALL_NAMES, DTYPE_NAMES, FP8_NAMES, VECTOR_BYTES, Device, Operand, Problem
from ..problem.fp8 import BLOCKS

_BATCHES = "a batch", "groups", "groups along K"
_SCALES = tuple(f"{x}-wise scales" for x in BLOCKS)


class Layouts(NamedTuple):
    """Those in which a kernel takes one operand."""

    transposed: bool = False
    aligned: bool = False
    row_major: bool = True

    def read(self, x: Operand) -> Operand:
        if not self.row_major:
            return x.flipped().row_major().flipped()
        return x if self.transposed else x.row_major()

    def why_not(self, x: Operand) -> str | None:
        x = self.read(x)
        if x.negated:
            return f"needs {x.name} without a pending negation: call resolve_neg()"
        if not x.pitch:
            taken = ["row-major"] * self.row_major + ["transposed"] * self.transposed
            return f"needs {x.name} to be {' or '.join(taken)}"
        if self.aligned and not x.has_aligned_rows:
            return (
                f"needs the rows of {x.name} aligned to {VECTOR_BYTES} bytes, got a pitch of "
                f"{x.pitch * x.dtype.itemsize} and an offset of {x.offset}"
            )
        return None


@dataclass(frozen=True)
class Needs:
    dtypes: tuple[torch.dtype, ...]
    min_capability: int = 75
    min_bf16_capability: int = 80
    hopper_only: bool = False
    takes_transposed_a: bool = False
    takes_transposed_b: bool = False
    takes_row_major_b: bool = True
    kinds: tuple[str, ...] = ("single matrices",)
    """Of `Problem`."""
    gated: bool = False
    rounds_to_tf32: bool = False
    """Its fp32 inputs reach the tensor cores through the TMA, which must round them."""
    aligned_inputs: bool = False
    aligned_output: bool = False
    fuses: tuple[str, ...] = ()
    """The parts of an `Epilogue` that it applies."""
    fixed_activation: str | None = None
    """It takes no other, and applies all that it `fuses`, always."""
    slab_itemsize: int | None = None
    """Of what shared memory holds, if that is not the inputs' own type."""

    def layouts(self, problem: Problem) -> Iterator[tuple[Operand, Layouts]]:
        """For each of its operands."""
        a = Layouts(self.takes_transposed_a, self.aligned_inputs)
        b = Layouts(self.takes_transposed_b, self.aligned_inputs, self.takes_row_major_b)
        if problem.groups and self.aligned_inputs:  # a group must start with a stored row
            along_k = problem.groups.along_k
            a, b = Layouts(along_k, True, not along_k), Layouts(not along_k, True)
        yield problem.a, a
        for x in problem.inputs[1:]:
            yield x, b
        yield problem.c, Layouts(aligned=self.aligned_output)
        for name, x in problem.epilogue.operands.items():
            yield x, Layouts(transposed=name == "scale_a" or (name == "scale_b" and x.rows > 1))

    def accept(self, problem: Problem, device: Device) -> Problem:
        """The problem as the kernel reads it. Raises ValueError with the rule that it breaks."""
        if reason := next(filter(None, self._objections(problem, device)), None):
            raise ValueError(reason)
        return problem.with_operands([layouts.read(x) for x, layouts in self.layouts(problem)])

    def _objections(self, problem: Problem, device: Device) -> Iterator[str | None]:
        dtypes, c = {x.dtype for x in problem.inputs}, problem.c
        if not dtypes <= {*self.dtypes} or (len(dtypes) > 1 and problem.itemsize > 1):
            found = " and ".join(sorted(ALL_NAMES.get(x, str(x)) for x in dtypes))
            yield f"needs {' or '.join(ALL_NAMES[x] for x in self.dtypes)} inputs, got {found}"
        if self.hopper_only and device.capability != 90:
            yield f"needs a Hopper GPU (sm_90), and this one is {device.arch}"
        if device.capability < self.min_capability:
            yield f"needs sm_{self.min_capability} or later, and this GPU is {device.arch}"
        if torch.bfloat16 in dtypes and device.capability < (oldest := self.min_bf16_capability):
            yield f"needs sm_{oldest} or later for bf16, and this GPU is {device.arch}"
        if problem.kind not in self.kinds:
            yield f"needs {' or '.join(self.kinds)}, got {problem.kind}"
        if problem.is_batch and problem.epilogue.parts:
            yield "fuses nothing into a batch"
        if problem.is_gated != self.gated:
            yield "needs a gated product" if self.gated else "fuses no gate"
        if problem.b.transposed != problem.inputs[-1].transposed:
            yield "needs both weights in one layout"
        yield from (f"fuses no {part}" for part in problem.epilogue.parts if part not in self.fuses)
        if self.fixed_activation and (problem.epilogue.parts, problem.epilogue.activation) != (
            [*self.fuses],
            self.fixed_activation,
        ):
            yield f"needs an epilogue of {' and '.join(self.fuses)}, with {self.fixed_activation}"
        yield from (layouts.why_not(x) for x, layouts in self.layouts(problem) if x is not c)
        # A vector or TMA store that starts inside a row writes all of its 16 bytes.
        if self.aligned_output and c.cols * c.dtype.itemsize % VECTOR_BYTES:
            yield f"needs N to be a multiple of {VECTOR_BYTES // c.dtype.itemsize}, got {c.cols}"
        yield Layouts(aligned=self.aligned_output).why_not(c)


def in_any_layout(needs: Needs) -> Needs:
    return replace(needs, takes_transposed_a=True, takes_transposed_b=True)


def fusing(needs: Needs) -> Needs:
    return replace(needs, fuses=("bias", "activation", "preactivation", "up", "residual"))


def batching(needs: Needs) -> Needs:
    return replace(needs, kinds=(*needs.kinds, *_BATCHES))


DATA_MOVEMENT = Needs(tuple(DTYPE_NAMES), min_capability=0, min_bf16_capability=0)
FP32 = Needs(dtypes=(torch.float32,))
FP32_CP_ASYNC = replace(FP32, min_capability=80, aligned_inputs=True)
TENSOR_CORES = Needs(dtypes=(torch.bfloat16, torch.float16), takes_transposed_b=True)
GLUON_MMA = replace(TENSOR_CORES, min_capability=80)
CP_ASYNC = replace(TENSOR_CORES, min_capability=80, aligned_inputs=True)
FITTED_DOT = fusing(in_any_layout(CP_ASYNC))
FITTED_MMA = replace(FITTED_DOT, min_capability=75)
FITTED_FMA = replace(FITTED_MMA, dtypes=FP32.dtypes)
FITTED_DOT_ON_CUDA_CORES = replace(FITTED_FMA, dtypes=(torch.float32, torch.float16))
TMA_LOADS = replace(CP_ASYNC, hopper_only=True)
TMA_LOADS_AND_STORES = replace(TMA_LOADS, aligned_output=True)
TMA_ANY_LAYOUT = in_any_layout(TMA_LOADS)
BIAS_AND_GELU = replace(TMA_ANY_LAYOUT, fuses=("bias", "activation"), fixed_activation="gelu_tanh")
TMA_TF32 = replace(TMA_LOADS, dtypes=(torch.float32,), rounds_to_tf32=True)
"""wgmma transposes only 16-bit operands. A swapped tile can transpose B through its registers."""
GATED = replace(TMA_ANY_LAYOUT, gated=True, fuses=("activation", "preactivation", "up"))
EPILOGUE_GRADIENT = replace(DATA_MOVEMENT, fuses=GATED.fuses)
SPLIT_PRECISION = in_any_layout(replace(FP32, hopper_only=True, slab_itemsize=2))
TMA_BATCHES = replace(TMA_ANY_LAYOUT, kinds=_BATCHES)
FP8 = Needs(
    tuple(FP8_NAMES),
    min_capability=89,
    takes_transposed_b=True,
    takes_row_major_b=False,
    aligned_inputs=True,
    kinds=(*_SCALES, *(f"{x} with fast_accum" for x in _SCALES[:2])),
    fuses=("bias", "scale_a", "scale_b"),
)
"""The tensor cores transpose only 16-bit operands."""
TMA_FP8 = replace(FP8, hopper_only=True)
QUANTIZING = replace(DATA_MOVEMENT, min_capability=89)
_FP8_LESSON = replace(
    TMA_FP8, dtypes=(torch.float8_e4m3fn,), aligned_output=True, fuses=("scale_a", "scale_b")
)
FAST_FP8 = replace(_FP8_LESSON, kinds=("tensor-wise scales with fast_accum",))
PROMOTED_FP8 = replace(_FP8_LESSON, kinds=("tensor-wise scales", *FAST_FP8.kinds))
BLOCK_SCALED_FP8 = replace(_FP8_LESSON, kinds=("block-wise scales",))
ONE_BATCH = replace(TMA_LOADS_AND_STORES, kinds=("a batch",))
ROW_GROUPS = replace(TMA_LOADS, kinds=("groups",))

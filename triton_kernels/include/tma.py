"""TMA descriptors. They are made on the host, so kernels need no scratch memory or allocator."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from ..core.plan import Plan
from ..core.plan.batches import View, tensor_map_of
from ..core.problem import FP8_NAMES, Operand

Make = Callable[[Any, list[int], list[int], list[int]], object]

ELEMENT_TYPES = {torch.float16: 6, torch.float32: 7, torch.bfloat16: 9} | dict.fromkeys(
    FP8_NAMES, 0
)
"""This and the next: of the driver's CUtensorMapDataType."""
TFLOAT32 = 11


@dataclass(frozen=True)
class Descriptor:
    """Of an operand as it is stored. `box` is given as for the operand itself."""

    operand: Operand
    box: tuple[int, int]
    make: Make = TensorDescriptor
    view: View = "matrix"
    fetches_next_line: bool = False
    """A hint to the L2, which only a packed launch can give."""
    stored_rows: int = 0
    """Of the box, for loads in PTX. Triton knows only powers of two, and is not told."""

    def over(self, data: object) -> object:
        sizes, strides = tensor_map_of(self.operand, self.view)
        box = self.box[::-1] if self.operand.transposed else self.box
        return self.make(data, sizes, strides, [*[1] * (len(sizes) - 2), *box])


def round_to_tf32(boxes: list[dict[str, Any]]) -> None:
    """Changes a compiled kernel's record of its descriptors: Triton 3.6 has no option for this."""
    for box in boxes:
        if box["elem_type"] not in (ELEMENT_TYPES[torch.float32], TFLOAT32):
            raise TypeError("its descriptors cannot be told to round to TF32")
        box["elem_type"] = TFLOAT32


def set_stored_rows(boxes: list[dict[str, Any]], descriptors: Iterable[Descriptor]) -> None:
    """Likewise."""
    for box, descriptor in zip(boxes, descriptors, strict=True):
        if descriptor.stored_rows:
            box["block_size"] = [descriptor.stored_rows, box["block_size"][1]]


def slab_descriptors(plan: Plan, make: Make = TensorDescriptor) -> tuple[Descriptor, Descriptor]:
    """Of A and of B, with boxes that are one step's slabs."""
    config, (a, b) = plan.config, plan.problem.inputs
    return Descriptor(a, (config.bm, config.bk), make), Descriptor(b, (config.bk, config.bn), make)


@triton.jit
def load_slab(
    x: tl.tensor_descriptor, top: tl.tensor, left: tl.tensor, TRANSPOSED: tl.constexpr
) -> tl.tensor:
    """The transpose moves nothing: wgmma reads either layout."""
    return x.load([left, top]).T if TRANSPOSED else x.load([top, left])


@triton.jit
def depth(a: tl.tensor_descriptor, A_TRANSPOSED: tl.constexpr) -> tl.tensor:
    """K."""
    return a.shape[0] if A_TRANSPOSED else a.shape[1]

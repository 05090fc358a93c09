"""For Hopper kernels in Gluon: the ring between a producer and its consumers."""

import functools
from typing import Any

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from ..compat import barrier, tma_load


def swizzled_descriptor(x: Any, *sizes: list[int], width: int = 128, **cluster: object) -> object:
    """Gluon's descriptors also name the layout of their boxes in shared memory."""
    bits, rank = 8 * x.dtype.itemsize, len(sizes[0])
    layout = (
        gl.NVMMASharedLayout(width, bits, **cluster) if cluster else _swizzled(width, bits, rank)
    )
    return TensorDescriptor(x, *sizes, layout)


@functools.cache
def _swizzled(width: int, bits: int, rank: int) -> object:
    return gl.NVMMASharedLayout(width, bits, rank)


@gluon.constexpr_function
def wgmma_layout(width: int, warps: int = 4, bits: int = 16) -> gl.NVMMADistributedLayout:
    """Of accumulators that many columns wide, for inputs of so many bits. A warp owns 16 rows."""
    return gl.NVMMADistributedLayout([3, 0], [warps, 1], [16, width, 256 // bits])


@gluon.jit
def new_slabs(x: tma.tensor_descriptor, COUNT: gl.constexpr) -> gl.shared_memory_descriptor:
    return gl.allocate_shared_memory(x.dtype, [COUNT, x.block_shape[0], x.block_shape[1]], x.layout)


@gluon.jit
def new_barriers(STAGES: gl.constexpr, ARRIVALS: gl.constexpr) -> gl.shared_memory_descriptor:
    barriers = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(STAGES):
        mbarrier.init(barriers.index(slot), count=ARRIVALS)
    hopper.fence_async_shared()
    return barriers


@gluon.jit
def new_pipeline(
    a: tma.tensor_descriptor, b: tma.tensor_descriptor, STAGES: gl.constexpr
) -> gl.tuple:
    """The slabs of A and of B, and each slot's `full` and `empty` mbarrier."""
    full, empty = new_barriers(STAGES, 1), new_barriers(STAGES, 1)
    return new_slabs(a, STAGES), new_slabs(b, STAGES), full, empty


@gluon.jit
def advance(slot: gl.tensor, phase: gl.tensor, STAGES: gl.constexpr) -> tuple[gl.tensor, gl.tensor]:
    """The next position in the ring. Dividing a count would delay every step."""
    is_last = slot == STAGES - 1
    return gl.where(is_last, 0, slot + 1), gl.where(is_last, phase ^ 1, phase)


@gluon.jit
def start_copy(
    x: tma.tensor_descriptor,
    top: gl.tensor,
    left: gl.tensor,
    landed: gl.shared_memory_descriptor,
    slab: gl.shared_memory_descriptor,
    TRANSPOSED: gl.constexpr,
) -> None:
    tma_load(x, (left, top) if TRANSPOSED else (top, left), landed, slab)


@gluon.jit
def transposed_if(
    slab: gl.shared_memory_descriptor, WANTED: gl.constexpr
) -> gl.shared_memory_descriptor:
    """This moves nothing: wgmma reads either layout."""
    return slab.permute((1, 0)) if WANTED else slab


@gluon.jit
def release(empty: gl.shared_memory_descriptor, slot: gl.tensor, wanted: gl.tensor = True) -> None:
    barrier()  # one thread arrives for all, so all must be done with the slot
    mbarrier.arrive(empty.index(slot), pred=wanted)

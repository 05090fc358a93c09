"""All that differs between releases of Triton, chosen by what the installed one offers.

It is all in Gluon, so plain Triton kernels work even where this module fails to import.
"""

import inspect

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

# The new name comes first, because the old one may still exist only to raise.
barrier = getattr(gl, "barrier", None) or gl.thread_barrier
tma_load = getattr(tma, "async_load", None) or tma.async_copy_global_to_shared
tma_store = getattr(tma, "async_store", None) or tma.async_copy_shared_to_global
cp_async = getattr(async_copy, "async_load", None) or async_copy.async_copy_global_to_shared

HAS_MULTICAST = gl.constexpr("multicast" in inspect.signature(tma_load).parameters)
"""From 3.7, which also brings barriers across a cluster."""


@gluon.jit
def barriers_for_a_pair(COUNT: gl.constexpr) -> gl.shared_memory_descriptor:
    """Each block of a cluster of two has so many mbarriers. On 3.6 the shape counts one block."""
    LAYOUT: gl.constexpr = mbarrier.MBarrierLayout([[1 if HAS_MULTICAST else 0]])
    return gl.allocate_shared_memory(gl.int64, [COUNT, 2 if HAS_MULTICAST else 1], LAYOUT)


@gluon.jit
def _nothing() -> None:
    pass


publish_barriers = getattr(mbarrier, "sync_cluster_init", _nothing)
"""Makes new mbarriers visible to the whole cluster. From 3.8 the compiler sees to that."""

if not HAS_MULTICAST:
    cluster_barrier = barrier  # no block writes to another's shared memory
elif hasattr(hopper.cluster, "barrier"):

    @gluon.jit
    def cluster_barrier() -> None:
        """Relaxed: it orders no stores, and so costs no memory fence."""
        hopper.cluster.barrier(relaxed=True)

else:

    @gluon.jit
    def cluster_barrier() -> None:
        hopper.cluster.arrive(relaxed=True)
        hopper.cluster.wait()

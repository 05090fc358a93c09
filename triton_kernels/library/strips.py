"""A warpgroup's accumulators in `fitted_tiles`: for each of its strips, a tensor for each piece.

A strip is one piece if its length is a power of two. Otherwise `any_length.py` multiplies it.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper

from ..include.chunks import chunks_of
from ..include.gluon_pipeline import wgmma_layout
from . import any_length
from .cluster import ptx
from .cluster_ring import WHOLE, piece_at, strip_at


@gluon.jit
def zeros(ring: gl.tuple, C: gl.constexpr) -> gl.tuple:
    LAYOUT: gl.constexpr = wgmma_layout(C.PIECE, 4, ring[0][WHOLE].dtype.primitive_bitwidth)
    results: gl.tuple = ()
    for _ in gl.static_range(C.OWN_STRIPS * C.PIECES):
        results += (gl.zeros((64, C.PIECE), gl.float32, LAYOUT),)
    return results


@gluon.jit
def in_flight(results: gl.tuple, C: gl.constexpr) -> gl.tuple:
    return results if C.PIECES > 1 else [hopper.warpgroup_mma_init(x) for x in results]


@gluon.jit
def finished(accs: gl.tuple, C: gl.constexpr) -> gl.tuple:
    if C.PIECES > 1:
        return any_length.finish(accs, C)
    else:
        return [hopper.warpgroup_mma_wait(0, (x,)) for x in accs]


@gluon.jit
def multiply(
    ring: gl.tuple,
    slot: gl.tensor,
    accs: gl.tuple,
    add: gl.tensor,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    """Starts a step, and waits for the one before.

    A row-major fp32 B, which wgmma cannot transpose, passes through registers. Then it waits for
    its own step, because the next takes the same ones. Meanwhile another warpgroup multiplies.
    """
    if C.PIECES > 1:
        return any_length.multiply(slot, accs, add, ring[0][WHOLE].dtype, GROUP, C)
    else:
        started: gl.tuple = ()
        for i in gl.static_range(len(accs)):
            a, b = strip_at(ring, slot, GROUP * C.OWN_STRIPS + i, C), piece_at(ring, slot, 0, C)
            if C.B_IN_REGISTERS:
                a = a.load(gl.DotOperandLayout(0, accs[i].type.tensor_type.layout, 1))
            started += (hopper.warpgroup_mma(a, b, accs[i], use_acc=add, is_async=True),)
        PENDING: gl.constexpr = 0 if C.B_IN_REGISTERS else len(accs)
        return in_flight([hopper.warpgroup_mma_wait(PENDING, (x,)) for x in started], C)


@gluon.jit
def plus_residual(
    results: gl.tuple, ring: gl.tuple, slot: gl.tensor, STRIP: gl.constexpr, C: gl.constexpr
) -> gl.tuple:
    """The slot holds that strip of it, in place of a slab of A."""
    sums: gl.tuple = ()
    for i in gl.static_range(len(results)):
        x = results[i]
        if i // C.PIECES == STRIP:
            x += piece_at(ring, slot, i % C.PIECES, C).load(x.type.layout).to(gl.float32)
        sums += (x,)
    hopper.fence_async_shared()  # the TMA overwrites what was just read
    ptx("bar.warp.sync -1;", ())
    return sums


@gluon.jit
def in_chunks(results: gl.tuple, C: gl.constexpr) -> gl.tuple:
    """Along one strip after the other, each as `finish_chunk` takes it."""
    COUNT: gl.constexpr = len(results) // C.PRODUCTS
    chunks: gl.tuple = ()
    for i in gl.static_range(COUNT):
        own = chunks_of(results[i], C.CHUNK)
        of_up = chunks_of(results[i + COUNT * C.GATED], C.CHUNK)
        for j in gl.static_range(len(own)):
            chunks += ((own[j], of_up[j]) if C.GATED else (own[j],),)
    return chunks

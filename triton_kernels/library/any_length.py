"""wgmma in inline PTX, for a strip whose length is no power of two.

Gluon would need an instruction for each power of two in it, and each would read the strip again.
Here the accumulators are tensors of one chunk each, and one instruction names all their registers.
If the length is not whole chunks, the last one ends with the strip, and overlaps the one before.
"""

from typing import Any

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from .cluster import ptx
from .cluster_ring import STRIPS, WHOLE, is_k_major, slab_address

_TYPES = {"fp16": "k16.f32.f16.f16", "bf16": "k16.f32.bf16.bf16", "fp32": "k8.f32.tf32.tf32"}
_HIGH_WORD = 1024 >> 4 | 1 << 30
"""Of an operand's descriptor: the bytes of eight rows, and the 128-byte swizzle."""


@gluon.jit
def multiply(
    slot: gl.tensor,
    accs: gl.tuple,
    add: gl.tensor,
    dtype: gl.constexpr,
    GROUP: gl.constexpr,
    C: gl.constexpr,
) -> gl.tuple:
    """Starts a step on each of the warpgroup's strips, and waits for the step before."""
    started: gl.tuple = ()
    whole = (slab_address(WHOLE, slot, C) & 0x3FFFF) >> 4
    ptx("wgmma.fence.sync.aligned;", ())
    for i in gl.static_range(C.OWN_STRIPS):
        before = (GROUP * C.OWN_STRIPS + i) * (C.SLOT_BYTES[STRIPS] // C.ALL_STRIPS)
        strip = ((slab_address(STRIPS, slot, C) + before) & 0x3FFFF) >> 4
        own = accs[i * C.PIECES : (i + 1) * C.PIECES]
        started += _in_place(_step(dtype, C), own, (strip, whole, add.to(gl.int32)))
    ptx("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;", ())
    return started


@gluon.jit
def finish(accs: gl.tuple, C: gl.constexpr) -> gl.tuple:
    """Waits for all steps, and fills in the overlap."""
    results: gl.tuple = ()
    for i in gl.static_range(C.OWN_STRIPS):
        results += _in_place(_finish(C), accs[i * C.PIECES : (i + 1) * C.PIECES], ())
    return results


@gluon.jit
def _in_place(TEXT: gl.constexpr, chunks: gl.tuple, numbers: gl.tuple) -> gl.tuple:
    """$0 and up are a thread's accumulators. They come again as inputs, and then the numbers, each
    as often as a chunk has registers.
    """
    PACK: gl.constexpr = chunks[0].shape[1] // 2
    CONSTRAINTS: gl.constexpr = _constraints(len(chunks) * PACK, len(numbers) * PACK)
    TYPES: gl.constexpr = _floats(len(chunks))
    return gl.inline_asm_elementwise(TEXT, CONSTRAINTS, chunks + numbers, TYPES, False, PACK)


@gluon.constexpr_function
def _floats(count: int) -> list[Any]:
    return [gl.float32] * count


@gluon.constexpr_function
def _constraints(registers: int, numbers: int) -> str:
    return ",".join([*["=f"] * registers, *map(str, range(registers)), *["r"] * numbers])


@gluon.constexpr_function
def _registers(C: Any) -> tuple[list[str], range]:
    """The names of all of a strip's, and which of them repeat others."""
    count, pack = C.PIECES.value * C.CHUNK.value // 2, C.CHUNK.value // 2
    repeats = range(count - pack, 2 * count - pack - C.LENGTH.value // 2)
    return [f"${i}" for i in range(count)], repeats


@gluon.constexpr_function
def _finish(C: Any) -> str:
    names, repeats = _registers(C)
    copies = (f"mov.b32 {names[i]}, {names[i - len(repeats)]};" for i in repeats)
    return "wgmma.wait_group.sync.aligned 0;" + "".join(copies)


@gluon.constexpr_function
def _step(dtype: Any, C: Any) -> str:
    """One instruction spans 256 at most, and must fit in the registers that a thread starts with.
    So a long strip takes two.
    """
    names, repeats = _registers(C)
    length, bk = C.LENGTH.value, C.BK.value
    strip, whole, add = (f"${2 * len(names) + i * C.CHUNK.value // 2}" for i in range(3))
    del names[repeats.start : repeats.stop]
    size, k_major = dtype.primitive_bitwidth // 8, [is_k_major(x, C) for x in (1, 0)]
    unit, longest = 8 if k_major[1] else 64, 256 if C.GROUPS.value < 3 else 192
    head = length if length <= longest else -(-length // (2 * unit)) * unit
    transposes = "".join(f", {int(not x)}" for x in k_major) if size == 2 else ""

    def descriptor(name: str, address: str, side: int, along_k: bool, first: int, k: int) -> str:
        box = 128 * (side if along_k else bk)
        if along_k:
            offset = 128 * first + k * size // 128 * box + k * size % 128
        else:
            offset = first // 64 * box + 128 * k
        low = offset >> 4 | box >> 4 << 16
        return f"add.u32 low, {address}, {low}; mov.b64 {name}, {{low, {_HIGH_WORD}}};"

    lines = [f"{{.reg .b32 low; .reg .b64 a, b; .reg .pred add; setp.ne.u32 add, {add}, 0;"]
    for k in range(0, bk, 32 // size):
        lines.append(descriptor("a", strip, 64, k_major[0], 0, k))
        for first, end in [(0, head), (head, length)][: 1 + (head < length)]:
            lines.append(descriptor("b", whole, length, k_major[1], first, k))
            lines.append(
                f"wgmma.mma_async.sync.aligned.m64n{end - first}{_TYPES[dtype.name]}"
                f" {{{', '.join(names[first // 2 : end // 2])}}},"
                f" a, b, {1 if k else 'add'}, 1, 1{transposes};"
            )
    return "\n".join(lines) + "}"

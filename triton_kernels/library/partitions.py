"""For Gluon kernels with a partition for each consumer warpgroup."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def meet(WAITS: gl.constexpr, wanted: gl.tensor) -> None:
    """One warpgroup waits for the other, on a named barrier that Triton does not use."""
    ACTION: gl.constexpr = "sync" if WAITS else "arrive"
    PTX: gl.constexpr = f"{{.reg .pred p; setp.ne.b32 p, $1, 0; @p bar.{ACTION} 15, 256;}} // $0"
    gl.inline_asm_elementwise(PTX, "=r,r", [wanted.to(gl.int32)], gl.int32, is_pure=False, pack=1)


@gluon.jit
def keep_apart(GROUP: gl.constexpr) -> None:
    """LLVM merges partitions that end alike, and ptxas then serializes their wgmma. A comment of
    its own in each one's PTX prevents that.
    """
    COMMENT: gl.constexpr = f"// end of consumer {GROUP}: $0"
    gl.inline_asm_elementwise(COMMENT, "=r", [], gl.int32, is_pure=False, pack=1)

"""A swizzled tile, in Gluon.

Limit:  a column of the tile lies in one bank, so reading it takes 32 passes.
Idea:   XOR the position of each 4-byte word with its row number. Rows and columns then both cover
        all the banks.
Inputs: 16- or 32-bit, row-major.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..core.plan import Config
from ..core.select.heuristics import best_fit
from ..include.matrix import Matrix
from ..runtime import transpose_stage
from .t02_shared_tile import transpose_tile


@gluon.jit
def transpose_swizzled(x: Matrix, out: Matrix, BM: gl.constexpr, BN: gl.constexpr) -> None:
    PER_WORD: gl.constexpr = 32 // x.data.dtype.element_ty.primitive_bitwidth
    transpose_tile(x, out, gl.SwizzledSharedLayout(PER_WORD, 1, 32, [1, 0]), BM, BN)


transpose = transpose_stage(transpose_swizzled, best_fit(Config(bm=64, bn=64, warps=4)))

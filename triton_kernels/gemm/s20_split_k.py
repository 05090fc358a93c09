"""Split-K.

Limit:  a small C has fewer tiles than the GPU has SMs, however deep K is.
Idea:   cut K into ranges, with a program for each range of each tile. The programs write fp32
        partial sums, and a second kernel adds them in a fixed order, so results repeat bit for bit,
        as they would not with atomics.
Inputs: fp16 or bf16, rows aligned to 16 bytes, A and B row-major or transposed. sm_90a.
"""

import triton
import triton.language as tl

from ..common.config import Config, best_fit, ceil_div
from ..common.needs import TMA_LOADS, in_any_layout
from ..common.partition import SplitK
from ..common.stage import Call
from ..fusion import Output, store_result
from ..launch import Launch, TritonGemm
from ..matrix import Matrix, store_tile
from ..tile_order import grouped_order
from ..tma import depth, load_slab, slab_descriptors


@triton.jit
def gemm_split_k(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: Matrix,
    partials: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN)
    splits, split = tl.num_programs(0) // (rows * cols), tl.program_id(0) // (rows * cols)
    row, col = grouped_order(tl.program_id(0) % (rows * cols), rows, cols, GROUP_M)
    top, left = row * BM, col * BN
    steps = tl.cdiv(depth(a, A_TRANSPOSED), BK).to(tl.int64)
    begin, end = (
        (steps * split // splits).to(tl.int32),
        (steps * (split + 1) // splits).to(tl.int32),
    )

    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(begin, end):
        a_slab = load_slab(a, top, step * BK, A_TRANSPOSED)
        acc = tl.dot(a_slab, load_slab(b, step * BK, left, B_TRANSPOSED), acc)

    # The partial sums are matrices like C, one after another, with rows padded to a multiple of 4.
    pitch = tl.cdiv(c.cols, 4) * 4
    own = Matrix(partials + split.to(tl.int64) * c.rows * pitch, c.rows, pitch, pitch, 1)
    store_tile(own, top + tl.arange(0, BM), left + tl.arange(0, BN), acc)


@triton.jit
def add_partials(partials: tl.tensor, c: Output, splits: tl.tensor, WIDTH: tl.constexpr) -> None:
    pitch = tl.cdiv(c.cols, 4) * 4
    pieces = tl.cdiv(pitch, WIDTH)
    row = tl.program_id(0) // pieces
    cols = tl.program_id(0) % pieces * WIDTH + tl.arange(0, WIDTH)

    parts = partials + row.to(tl.int64) * pitch + cols
    acc = tl.zeros((WIDTH,), tl.float32)
    for _ in tl.range(splits, loop_unroll_factor=8):
        acc += tl.load(parts, mask=cols < pitch)
        parts += tl.cast(c.rows, tl.int64) * pitch
    store_result(c, row, cols, acc)


def _arguments(call: Call) -> tuple[object, ...]:
    return *slab_descriptors(call), Matrix.of(call.out)


class _TwoKernels(TritonGemm):
    def launches(self, call: Call) -> list[Launch]:
        (multiply,) = super().launches(call)
        partials = multiply.arguments[-1]
        splits, rows, pitch = partials.shape
        width = 1024 if pitch >= 1024 else 256
        options = {"WIDTH": width, "num_warps": width // 128}
        programs = rows * ceil_div(pitch, width)
        arguments = partials, Output.of(call), splits
        return [multiply, Launch(add_partials, programs, arguments, options, call.device)]


choose_config = best_fit(
    Config(bm=128, bn=256, bk=64, warps=8, stages=4, group_m=16),
    Config(bm=128, bn=64, bk=64, warps=8, stages=8, group_m=16),
)

matmul = _TwoKernels(
    in_any_layout(TMA_LOADS), choose_config, gemm_split_k, _arguments, partition=SplitK()
)

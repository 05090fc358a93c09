"""Split-K.

Limit:  a small C has fewer tiles than the GPU has SMs, however deep K is.
Idea:   cut K into ranges, with a program for each range of each tile. The programs write fp32
        partial sums, and a second kernel adds them in a fixed order, so results repeat bit for bit,
        as they would not with atomics.
Inputs: fp16 or bf16, rows aligned to 16 bytes, B row-major or transposed. sm_90a.
"""

import torch
import triton
import triton.language as tl

from ..common.config import Config, best_fit
from ..common.device import Device
from ..common.needs import TMA_LOADS
from ..common.partition import SplitK
from ..launch import Launch, TritonGemm
from ..matrix import Matrix, store_at, store_tile
from ..tile_order import grouped_order
from ..tma import load_b_slab
from .s16_tma_wgmma import arguments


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
    B_TRANSPOSED: tl.constexpr,
) -> None:
    rows, cols = tl.cdiv(c.rows, BM), tl.cdiv(c.cols, BN)
    splits, split = tl.num_programs(0) // (rows * cols), tl.program_id(0) // (rows * cols)
    row, col = grouped_order(tl.program_id(0) % (rows * cols), rows, cols, GROUP_M)
    top, left = row * BM, col * BN
    steps = tl.cdiv(a.shape[1], BK).to(tl.int64)
    begin, end = (
        (steps * split // splits).to(tl.int32),
        (steps * (split + 1) // splits).to(tl.int32),
    )

    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(begin, end):
        acc = tl.dot(a.load([top, step * BK]), load_b_slab(b, step * BK, left, B_TRANSPOSED), acc)

    # The partial sums are matrices like C, one after another, with rows padded to a multiple of 4.
    pitch = tl.cdiv(c.cols, 4) * 4
    own = Matrix(partials + split.to(tl.int64) * c.rows * pitch, c.rows, pitch, pitch, 1)
    store_tile(own, top + tl.arange(0, BM), left + tl.arange(0, BN), acc)


@triton.jit
def add_partials(partials: tl.tensor, c: Matrix, splits: tl.tensor, WIDTH: tl.constexpr) -> None:
    pitch = tl.cdiv(c.cols, 4) * 4
    pieces = tl.cdiv(pitch, WIDTH)
    row = tl.program_id(0) // pieces
    cols = tl.program_id(0) % pieces * WIDTH + tl.arange(0, WIDTH)

    parts = partials + row.to(tl.int64) * pitch + cols
    acc = tl.zeros((WIDTH,), tl.float32)
    for _ in tl.range(splits, loop_unroll_factor=8):
        acc += tl.load(parts, mask=cols < pitch)
        parts += tl.cast(c.rows, tl.int64) * pitch
    store_at(c, row, cols, acc)


class _TwoKernels(TritonGemm):
    def plan(
        self, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, device: Device
    ) -> list[Launch]:
        (multiply,) = super().plan(a, b, out, device)
        *_, c, partials = multiply.arguments
        splits, rows, pitch = partials.shape
        width = 1024 if pitch >= 1024 else 256
        options = {"WIDTH": width, "num_warps": width // 128}
        programs = rows * triton.cdiv(pitch, width)
        return [multiply, Launch(add_partials, programs, (partials, c, splits), options)]


choose_config = best_fit(
    Config(bm=128, bn=256, bk=64, warps=8, stages=4, group_m=16),
    Config(bm=128, bn=64, bk=64, warps=8, stages=8, group_m=16),
)

matmul = _TwoKernels(TMA_LOADS, choose_config, gemm_split_k, arguments, partition=SplitK())

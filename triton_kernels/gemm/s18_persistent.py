"""Persistent programs with a TMA-store epilogue.

Limit:  one program fills an SM, so the tensor cores idle while it stores its tile, exits, and the
        next program fills its ring.
Idea:   each SM keeps one program, which takes tile after tile. `flatten=True` fuses the two loops,
        so that loads run ahead into the next tile, and the results leave through the TMA.
Inputs: fp16 or bf16, B row-major or transposed. Rows of A, B and C aligned to 16 bytes, and those
        of C a multiple of 16 bytes long. sm_90a.
"""

import torch
import triton
import triton.language as tl

from ..common.config import Config
from ..common.device import Device
from ..common.needs import TMA_LOADS_AND_STORES
from ..common.partition import Persistent
from ..common.problem import Problem
from ..launch import TritonGemm
from ..tile_order import grouped_order
from ..tma import descriptor, load_b_slab, slab_descriptors


@triton.jit
def persistent_tiles(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    left_out: tl.tensor = 0,
) -> None:
    """This program's share of all but the last `left_out` tiles."""
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    tiles = rows * cols - left_out
    for index in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(a.shape[1], BK)):
            k = step * BK
            acc = tl.dot(a.load([top, k]), load_b_slab(b, k, left, B_TRANSPOSED), acc)
        c.store([top, left], acc.to(c.dtype))


@triton.jit
def gemm_persistent(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
) -> None:
    persistent_tiles(a, b, c, BM, BN, BK, GROUP_M, B_TRANSPOSED)


def choose_config(problem: Problem, device: Device) -> Config:
    # The store stages a whole tile in shared memory, beside the ring.
    if problem.out_dtype == torch.float32:
        return Config(bm=128, bn=128, bk=64, warps=8, stages=5, group_m=16)
    return Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)


def arguments(
    a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, config: Config
) -> tuple[object, ...]:
    return *slab_descriptors(a, b, config), descriptor(out, [config.bm, config.bn])


matmul = TritonGemm(
    TMA_LOADS_AND_STORES, choose_config, gemm_persistent, arguments, partition=Persistent()
)

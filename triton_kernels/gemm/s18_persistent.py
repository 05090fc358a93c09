"""Persistent programs with a TMA-store epilogue.

Limit:  one program fills an SM, so the tensor cores idle while it stores its tile, exits, and the
        next program fills its ring.
Idea:   each SM keeps one program, which takes tile after tile. `flatten=True` fuses the two loops,
        so that loads run ahead into the next tile, and the results leave through the TMA.
Inputs: fp16 or bf16, A and B row-major or transposed. Rows of A, B and C aligned to 16 bytes, and
        those of C a multiple of 16 bytes long. sm_90a.
"""

import torch
import triton
import triton.language as tl

from ..common.config import Config
from ..common.device import Device
from ..common.needs import TMA_LOADS_AND_STORES, in_any_layout
from ..common.partition import Persistent
from ..common.problem import Problem
from ..common.stage import Call
from ..fusion import activate, add_bias
from ..launch import TritonGemm
from ..tile_order import grouped_order
from ..tma import depth, descriptor, load_slab, slab_descriptors


@triton.jit
def persistent_tiles(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    left_out: tl.tensor = 0,
    bias: tl.tensor = None,
    preactivation: tl.tensor_descriptor = None,
    ACTIVATION: tl.constexpr = None,
) -> None:
    """This program's share of all but the last `left_out` tiles."""
    rows, cols = tl.cdiv(c.shape[0], BM), tl.cdiv(c.shape[1], BN)
    tiles = rows * cols - left_out
    for index in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, col = grouped_order(index, rows, cols, GROUP_M)
        top, left = row * BM, col * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(depth(a, A_TRANSPOSED), BK)):
            k = step * BK
            a_slab = load_slab(a, top, k, A_TRANSPOSED)
            acc = tl.dot(a_slab, load_slab(b, k, left, B_TRANSPOSED), acc)
        acc = add_bias(acc, bias, left + tl.arange(0, BN)[None, :], c.shape[1])
        if preactivation is not None:
            preactivation.store([top, left], acc.to(c.dtype))
        c.store([top, left], activate(acc, ACTIVATION).to(c.dtype))


@triton.jit
def gemm_persistent(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    bias: tl.tensor,
    preactivation: tl.tensor_descriptor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP_M: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    ACTIVATION: tl.constexpr,
) -> None:
    persistent_tiles(
        a, b, c, BM, BN, BK, GROUP_M, A_TRANSPOSED, B_TRANSPOSED, 0, bias, preactivation, ACTIVATION
    )


def choose_config(problem: Problem, device: Device) -> Config:
    # The store stages a whole tile in shared memory, beside the ring.
    if problem.out_dtype == torch.float32:
        return Config(bm=128, bn=128, bk=64, warps=8, stages=5, group_m=16)
    return Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)


def arguments(call: Call) -> tuple[object, ...]:
    return *slab_descriptors(call), descriptor(call.out, [call.config.bm, call.config.bn])


def _fused_arguments(call: Call) -> tuple[object, ...]:
    bias, _, kept = call.fusion
    tile = [call.config.bm, call.config.bn]
    return *arguments(call), bias, None if kept is None else descriptor(kept, tile)


matmul = TritonGemm(
    in_any_layout(TMA_LOADS_AND_STORES),
    choose_config,
    gemm_persistent,
    _fused_arguments,
    partition=Persistent(),
)

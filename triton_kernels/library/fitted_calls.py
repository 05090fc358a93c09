"""The host's side of `fitted_tiles`: its descriptors and constants, and the kernels made of it."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..core.plan import Config, Kernel, Plan, needs, schedules
from ..core.plan.epilogues import received_bytes, residual_fits_a_slab, streams_b
from ..core.problem import LINE, Device, Operand, Problem, ceil_div
from ..core.select import candidates
from ..core.select.model import Candidates, CostModel
from ..include.gluon_pipeline import swizzled_descriptor
from ..include.tma import Descriptor
from ..releases import is_tested
from ..runtime import TritonCall, call, triton_kernel
from .epilogue import Epilogue
from .fitted_tiles import gemm_fitted_tiles

_CHUNK = 32
_LARGEST_SCRATCH = 4096
"""Bytes through which Triton changes a chunk's layout."""
_narrow_descriptor = functools.partial(swizzled_descriptor, width=2 * _CHUNK)


@functools.cache
def _parts(length: int) -> tuple[int, ...]:
    """The powers of two that add up to it, from the largest."""
    parts = tuple(1 << bit for bit in reversed(range(length.bit_length())) if length >> bit & 1)
    if len(parts) > 3 or length % _CHUNK not in (0, 8, 16):
        raise ValueError(f"cannot make a side of {length}: up to 3 powers of two, one below 32")
    return parts


def _in_ptx(config: Config) -> bool:
    """Its barriers and loads are. That also starts sooner, which counts if there is one tile."""
    in_cluster = config.cluster * config.splits > 1
    if in_cluster and not is_tested():
        raise ValueError("needs a tested release of Triton for a cluster")
    return in_cluster or (is_tested() and not config.defers_stores)


def _loads(plan: Plan, residual: Operand | None) -> list[Descriptor | None]:
    """The kernel's first descriptors. In PTX each box of a slab is loaded by itself, and the blocks
    that share it each load some of its rows.
    """
    config, problem, in_ptx = plan.config, plan.problem, _in_ptx(plan.config)

    def slabs(
        x: Operand | None, box: tuple[int, int], sharers: int, streams: bool = False
    ) -> Descriptor | None:
        if not x or not all(box):
            return None
        if in_ptx:
            stored = max(box[x.transposed] // sharers, 8), LINE // x.dtype.itemsize
            box = stored[::-1] if x.transposed else stored
        return Descriptor(x, box, swizzled_descriptor, fetches_next_line=streams)

    def of_a(rows: int) -> Descriptor | None:
        return slabs(problem.a, (rows, config.bk), config.cluster_n)

    def of_b(cols: int, b: Operand | None = problem.b) -> Descriptor | None:
        return slabs(b, (config.bk, cols), config.cluster_m, streams_b(problem))

    sides = (*_parts(config.strip_length), 0, 0)[:3]
    up_weight = of_b(64, problem.inputs[2] if problem.is_gated else None)
    strips = of_b(64) if config.swapped else of_a(min(config.bm, 64))
    residuals = (slabs(residual, (rows, config.bk), 1) for rows in sides)
    return [*map(of_a if config.swapped else of_b, sides), strips, up_weight, *residuals]


def _stores(plan: Plan, by_tma: bool) -> list[Descriptor | None]:
    problem, fused = plan.problem, plan.problem.epilogue
    box, make = (_CHUNK, 64), swizzled_descriptor
    if not plan.config.swapped:
        box, make = box[::-1], _narrow_descriptor
    stored = problem.c, fused.preactivation, fused.up if problem.is_gated else None
    return [Descriptor(x, box, make) if x and by_tma else None for x in stored]


@functools.cache
def _layout(config: Config, products: int, itemsize: int) -> dict[str, Any]:
    """For each kind of slab: its side, their count, and where they start in shared memory.

    Only PTX needs the last, and Gluon does not tell it before 3.9. But the tested releases place
    allocations from the largest down, and each of these is larger than any other.
    """
    parts, stages, row_bytes = _parts(config.strip_length), config.stages, config.bk * itemsize
    groups, strips = config.warps // 4, products * ceil_div(config.across_strips, 64)
    sides = *parts, 64
    counts = *(max(stages, _LARGEST_SCRATCH // (x * row_bytes) + 1) for x in parts), stages * strips
    sizes = [side * count * row_bytes for side, count in zip(sides, counts, strict=True)]
    order = sorted(range(len(sizes)), key=lambda kind: -sizes[kind])
    offsets = tuple(sum(sizes[x] for x in order[: order.index(kind)]) for kind in range(len(sizes)))
    if not 0 < groups <= 3 or strips % groups or (config.splits > 1 and strips > groups):
        raise ValueError(
            "needs up to 3 warpgroups with as many strips of 64, and one each to split K"
        )
    if config.cluster.bit_count() > 1 or config.cluster * config.splits > 8:
        raise ValueError("needs a power of two of blocks to share slabs, and up to 8 in a cluster")
    if config.splits > 1 and received_bytes(config) > sum(sizes):
        raise ValueError("needs more stages: the ring must have room for the partial sums")
    return {
        "SIDES": sides,
        "COUNTS": counts,
        "OFFSETS": offsets,
        "ARRIVALS": (*[1] * stages, *[config.warps * config.cluster] * stages, 1),
        "GROUPS": groups,
        "PRODUCTS": products,
        "ALL_STRIPS": strips,
        "OWN_STRIPS": strips // groups,
        "CHUNK": min(_CHUNK, parts[-1 if config.splits > 1 else 0]),
        "DOWN": config.cluster_m,
        "CLUSTER": config.cluster,
        "BLOCKS": config.cluster * config.splits,
        "CLUSTER_M": 1,  # this and the next are what Triton is told
        "WARPS": 4,
    }


def _held_chunks(plan: Plan, by_tma: bool, loads: bool) -> int:
    """Those whose epilogue is deferred: as many as fit in the registers beside the accumulators,
    the addresses and an activation's values.
    """
    config, epilogue, products = plan.config, plan.problem.epilogue, len(plan.problem.inputs) - 1
    registers = 232 if config.warps <= 8 else 160
    in_use = 56 if epilogue.activation or not by_tma else 40
    spare = registers - products * config.accumulators - in_use
    most = 1 if epilogue.preactivation or loads or not by_tma else 2 if epilogue.activation else 4
    chunks, steps = config.strip_length // _CHUNK, config.step_count(plan.problem)
    return max(0, min(spare // (16 * products), most, chunks, steps)) if config.defers_stores else 0


def _calls(plan: Plan) -> list[TritonCall]:
    config, problem, aligned = plan.config, plan.problem, plan.problem.c.is_whole_vectors
    c, in_ring, products = Epilogue.of(plan), residual_fits_a_slab(plan), len(problem.inputs) - 1
    if in_ring:
        c = c._replace(residual=None, residual_stride=None)
    # The TMA's stores cost the host a descriptor, which only several waves repay.
    is_whole = config.strip_length % _CHUNK == 0 and aligned and problem.c.dtype.itemsize == 2
    by_tma, (down, across) = config.defers_stores and is_whole, config.grid(problem)
    multiply = call(
        gemm_fitted_tiles,
        plan,
        *_loads(plan, problem.epilogue.residual if in_ring else None),
        c,
        *_stores(plan, by_tma),
        down // config.cluster_m,
        across // config.cluster_n,
        config.step_count(problem),
        IN_PTX=_in_ptx(config),
        HELD=_held_chunks(plan, by_tma, loads=bool(c.up or c.residual)),
        ALIGNED_OUTPUT=aligned,
        READS_B_ONCE=problem.m <= config.bm <= 64 and streams_b(problem),
        RESIDUAL_IN_RING=int(in_ring),
        B_IN_REGISTERS=plan.kernel.needs.rounds_to_tf32 and not problem.b.transposed,
        **_layout(config, products, problem.itemsize),
    )
    # A program that takes all the registers leaves no room for PDL to start the next kernel.
    limit = {"maxnreg": 128} if config.warps == 4 and products * config.accumulators <= 64 else {}
    return [
        replace(
            multiply, options={**multiply.options, **limit}, cluster=config.cluster * config.splits
        )
    ]


def _kernel(name: str, configs: Candidates) -> Kernel:
    model = CostModel(
        f"triton.{name}", configs, splits_in_cluster=name == "fitted_split_k", in_parts=True
    )
    hopper = needs.fusing(needs.TMA_ANY_LAYOUT)
    return triton_kernel(
        gemm_fitted_tiles, hopper, model, schedule=schedules.in_strips, calls=_calls, name=name
    )


def _tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return candidates.tiles_in_parts(problem, device, in_clusters=is_tested())


def _splits(problem: Problem, device: Device) -> Iterator[Config]:
    return candidates.split_tiles_in_parts(problem, device) if is_tested() else iter(())


FITTED_TILES = _kernel("fitted_tiles", _tiles)
FITTED_SPLIT_K = replace(_kernel("fitted_split_k", _splits), builds_on="cluster_split_k")

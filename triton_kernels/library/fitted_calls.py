"""The host's side of `fitted_tiles`: its arguments and switches, and the kernels made of it."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from ..core.plan import Config, Kernel, Plan, needs, schedules
from ..core.plan.epilogues import CHUNK, b_in_registers, lead_of, reads_b_once, residual_fits_a_slab
from ..core.plan.plan import Scheduler
from ..core.problem import Device, Problem, ceil_div
from ..core.select import candidates
from ..core.select.model import Candidates, CostModel
from ..include.gluon_pipeline import swizzled_descriptor
from ..include.tma import Descriptor
from ..releases import is_tested
from ..runtime import TritonCall, call, triton_kernel
from .epilogue import Epilogue
from .fitted_slabs import Slabs, constants_of
from .fitted_tiles import gemm_fitted_tiles
from .split_k import reduction

_STEPS_AHEAD = 3
_SHARED_REGISTERS = 56 << 10
"""A program that takes more of an SM's leaves no room for PDL to start the next kernel."""
_narrow_descriptor = functools.partial(swizzled_descriptor, width=2 * CHUNK)


def _stores_by_tma(plan: Plan) -> bool:
    """That costs the host a descriptor, which a single short strip does not repay."""
    c, config = plan.problem.c, plan.config
    is_long = config.strip_length >= (CHUNK if config.defers_stores else 2 * CHUNK)
    return is_long and c.is_whole_vectors and c.dtype.itemsize == 2


def _stores(plan: Plan) -> list[Descriptor | None]:
    problem, fused = plan.problem, plan.problem.epilogue
    box, make = (CHUNK, 64), swizzled_descriptor
    if not plan.config.swapped:
        box, make = box[::-1], _narrow_descriptor
    stored = problem.c, fused.preactivation, fused.up if problem.is_gated else None
    return [Descriptor(x, box, make) if x and _stores_by_tma(plan) else None for x in stored]


def _held_chunks(plan: Plan, spare_registers: int, loads: bool) -> int:
    """Those whose epilogue is deferred: as many as fit beside the addresses and an activation's
    values.
    """
    config, epilogue, by_tma = plan.config, plan.problem.epilogue, _stores_by_tma(plan)
    in_use = 56 if epilogue.activation or not by_tma else 40
    room = (spare_registers - in_use) // (CHUNK // 2 * (len(plan.problem.inputs) - 1))
    is_heavy = epilogue.preactivation or loads or (epilogue.activation and not by_tma)
    most = 1 if is_heavy or plan.problem.c.dtype.itemsize == 4 else 2 if epilogue.activation else 4
    chunks, steps = config.strip_length // CHUNK, config.step_count(plan.problem)
    return max(0, min(room, most, chunks, steps)) if config.defers_stores else 0


def _multiplying(plan: Plan) -> TritonCall:
    config, problem, slabs, c = plan.config, plan.problem, Slabs.of(plan), Epilogue.of(plan)
    in_ring = residual_fits_a_slab(plan) and config.bm % slabs.piece == 0
    if in_ring:
        c = c._replace(residual=None, residual_stride=None)
    one_tile = not config.defers_stores and plan.blocks >= config.tile_count(problem)
    is_ahead = one_tile and config.cluster == 1 and slabs.in_ptx

    accumulators = slabs.products * config.accumulators
    is_lean = problem.itemsize == 2 and not (c.up or c.residual or problem.epilogue.activation)
    needed = 8 * ceil_div(accumulators, 8) + (64 if is_lean else 96)
    most = 232 if config.warps <= 8 else 160
    leaves_room = one_tile and needed * 32 * (config.warps + 4) <= _SHARED_REGISTERS
    down, across = config.grid(problem)
    multiply = call(
        gemm_fitted_tiles,
        plan,
        *slabs.descriptors(plan, problem.epilogue.residual if in_ring else None),
        c._replace(rows=0),
        *_stores(plan),
        problem.m,
        down // config.cluster_m,
        across // config.cluster_n,
        config.step_count(problem),
        TO_WORKSPACE=bool(plan.workspace),
        ONE_TILE=one_tile,
        AHEAD=min(_STEPS_AHEAD, config.stages - 1) * is_ahead,
        LEAD=lead_of(plan),
        REGISTERS=needed if leaves_room else most,
        HELD=_held_chunks(plan, most - accumulators, loads=bool(c.up or c.residual)),
        ALIGNED_OUTPUT=problem.c.is_whole_vectors,
        READS_B_ONCE=reads_b_once(plan),
        RESIDUAL_IN_RING=int(in_ring),
        B_IN_REGISTERS=b_in_registers(problem),
        **constants_of(slabs),
    )
    options = {**multiply.options, **({"maxnreg": needed} if leaves_room else {})}
    return replace(multiply, options=options, cluster=config.cluster * config.splits)


def _calls(plan: Plan) -> list[TritonCall]:
    """With a workspace, each split is a plain product whose result lies there."""
    if not plan.workspace:
        return [_multiplying(plan)]
    (partials,), problem = plan.workspace, plan.problem
    first_split = Problem(problem.inputs, partials._replace(rows=problem.m))
    config = replace(plan.config, splits=1, defers_stores=False)
    return [_multiplying(replace(plan, problem=first_split, config=config)), reduction(plan)]


def _kernel(name: str, configs: Candidates, schedule: Scheduler, stage: str = "") -> Kernel:
    model = CostModel(f"triton.{name}", configs, stage == "cluster_split_k", whole_strips=True)
    hopper = needs.fusing(needs.TMA_ANY_LAYOUT)
    kernel = triton_kernel(
        gemm_fitted_tiles, hopper, model, schedule=schedule, calls=_calls, name=name
    )
    return replace(kernel, builds_on=stage)


def _tiles(problem: Problem, device: Device) -> Iterator[Config]:
    return candidates.gluon_tiles(problem, device, is_tested())


def _in_a_cluster(problem: Problem, device: Device) -> Iterator[Config]:
    return candidates.gluon_cluster_split_k(problem, device) if is_tested() else iter(())


def _through_a_workspace(problem: Problem, device: Device) -> Iterator[Config]:
    return candidates.gluon_workspace_split_k(problem, device, is_tested())


FITTED_TILES = _kernel("fitted_tiles", _tiles, schedules.in_strips)
FITTED_SPLIT_K = _kernel("fitted_split_k", _in_a_cluster, schedules.in_strips, "cluster_split_k")
WORKSPACE_SPLIT_K = _kernel(
    "workspace_split_k", _through_a_workspace, schedules.split_strips, "split_k"
)

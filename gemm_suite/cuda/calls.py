"""The ways in which `.cu` files take their operands."""

import math
from dataclasses import replace
from typing import Any

from gemm_suite.triton_kernels.core.plan import Plan
from gemm_suite.triton_kernels.core.plan.batches import batch_of, views_of
from gemm_suite.triton_kernels.core.plan.epilogues import (
    TALLEST_BOX,
    buffers_of,
    lead_of,
    passes_of,
    reads_b_once,
    residual_fits_a_slab,
    streams_b,
)
from gemm_suite.triton_kernels.core.plan.quantizing import quantizing_passes
from gemm_suite.triton_kernels.core.problem import LINE, VECTOR_BYTES, Operand, Problem, ceil_div
from gemm_suite.triton_kernels.core.select.warp_tiles import warp_tile

from .arguments import Argument, Pointer, Struct, TensorMap
from .kernel import CudaCall, call
from .sources import CUDA_TYPES

_ROWS_PER_WARP = 16
_L2_BYTES = 50 << 20
_LOWEST_TILE = 32  # of a group


def matrices(plan: Plan) -> list[CudaCall]:
    return [call(plan, *plan.problem.inputs, _output(plan))]


def batches_of_matrices(plan: Plan) -> list[CudaCall]:
    return [call(plan, *plan.problem.inputs, _output(plan), _batch(plan))]


def tma_loads(plan: Plan) -> list[CudaCall]:
    return [call(plan, *_tma_loads(plan))]


def tma_loads_and_stores(plan: Plan) -> list[CudaCall]:
    problem = plan.problem
    c, sizes = TensorMap(problem.c, _ROWS_PER_WARP), (problem.m, problem.n, problem.k)
    return [call(plan, *_slab_maps(plan), c, *sizes)]


def with_bias(plan: Plan) -> list[CudaCall]:
    problem, bias = plan.problem, plan.problem.epilogue.bias
    assert bias is not None
    return [call(plan, *_slab_maps(plan), problem.c, Pointer(bias), problem.k)]


def with_scales(plan: Plan) -> list[CudaCall]:
    (multiply,), scales = tma_loads_and_stores(plan), plan.problem.epilogue.operands.values()
    strided = (Struct([x, *x.strides]) for x in scales)
    return [replace(multiply, arguments=[*multiply.arguments, *strided])]


def one_batch(plan: Plan) -> list[CudaCall]:
    problem = plan.problem
    maps = (
        replace(x, view="batch") for x in (*_slab_maps(plan), TensorMap(problem.c, _ROWS_PER_WARP))
    )
    return [call(plan, *maps, problem.m, problem.n, problem.k, problem.c.batch)]


def row_groups(plan: Plan) -> list[CudaCall]:
    problem, maps = plan.problem, (replace(x, view="batch") for x in _slab_maps(plan))
    assert problem.groups is not None
    offsets = Pointer(problem.groups.offsets)
    return [call(plan, *maps, problem.c, problem.k, offsets, problem.row_groups)]


def stream_k(plan: Plan) -> list[CudaCall]:
    (multiply,), (partials, flags) = tma_loads_and_stores(plan), plan.workspace
    return [
        replace(
            multiply,
            arguments=[*multiply.arguments, Pointer(partials), Pointer(flags), partials.rows],
        )
    ]


def split_k(plan: Plan) -> list[CudaCall]:
    multiply = call(plan, *_tma_loads(plan), Pointer(*plan.workspace), SPLITS=1)  # for any count
    return [multiply, _reduction(multiply, plan)]


def fitted_split_k(plan: Plan) -> list[CudaCall]:
    multiply, reduction = split_k(plan)
    return [replace(multiply, arguments=[*_promoted(plan), *multiply.arguments[2:]]), reduction]


def fitted_warps(plan: Plan) -> list[CudaCall]:
    config, problem, is_split = plan.config, plan.problem, bool(plan.workspace)
    wm, wn = warp_tile(config.bm, config.bn, config.warps // config.slices, problem.itemsize == 2)
    partials = Pointer(*plan.workspace or [problem.c])  # unused without splits
    arguments: list[Argument] = [*problem.inputs, _output(plan), partials, config.splits]
    known = {"WHOLE_VECTORS": int(all(x.is_whole_vectors for x in problem.inputs))}
    multiply = call(plan, *arguments, SPLITS=1, IS_SPLIT=int(is_split), WM=wm, WN=wn, **known)
    return [multiply, _reduction(multiply, plan)] if is_split else [multiply]


def cluster_split_k(plan: Plan) -> list[CudaCall]:
    arguments = *_promoted(plan), _output(plan), plan.problem.k
    multiply = call(plan, *arguments, READS_B_ONCE=int(reads_b_once(plan)))
    return [replace(multiply, cluster=plan.config.cluster * plan.config.splits)]


def fitted_tiles(plan: Plan) -> list[CudaCall]:
    c, epilogue, aligned = plan.problem.c, plan.problem.epilogue, plan.problem.c.is_whole_vectors
    config, buffers = plan.config, buffers_of(plan.config)
    by_tma = aligned and c.dtype.itemsize == 2
    rows, width = (math.gcd(config.bm, 16), LINE) if config.swapped else (_ROWS_PER_WARP, LINE // 2)
    stored = c, epilogue.preactivation, epilogue.up if plan.problem.is_gated else None
    stores = (TensorMap(x if by_tma else None, rows, width=width) for x in stored)
    a, b, *up_weight = _promoted(plan)
    in_ring = residual_fits_a_slab(plan)
    third = (
        up_weight[0]
        if up_weight
        else TensorMap(epilogue.residual if in_ring else None, plan.config.bm)
    )
    arguments = a, b, third, _output(plan), plan.problem.k, *stores
    known = {"ALIGNED_OUTPUT": int(aligned), "RESIDUAL_IN_RING": int(in_ring), "BUFFERS": buffers}
    return [
        call(plan, *arguments, LEAD=lead_of(plan), READS_B_ONCE=int(reads_b_once(plan)), **known)
    ]


def batched_tiles(plan: Plan) -> list[CudaCall]:
    problem, aligned = plan.problem, plan.problem.c.is_whole_vectors
    a, b = _slab_maps(plan)
    a_rows = TensorMap(problem.a if problem.row_groups else None, _LOWEST_TILE)
    c = TensorMap(problem.c if aligned and problem.c.dtype.itemsize == 2 else None, _ROWS_PER_WARP)
    a, b, c = (replace(x, view=view) for x, view in zip((a, b, c), views_of(problem), strict=True))
    no_epilogue: Argument = [problem.c, None, None, None, None]
    arguments: list[Argument] = [a, b, no_epilogue, problem.k, c, _batch(plan), a_rows]
    streams = int(problem.c.extent * problem.c.dtype.itemsize > _L2_BYTES)
    return [
        call(plan, *arguments, ALIGNED_OUTPUT=int(aligned), RESIDUAL_IN_RING=0, STREAMS_C=streams)
    ]


def scaled_tiles(plan: Plan) -> list[CudaCall]:
    c, aligned = plan.problem.c, plan.problem.c.is_whole_vectors
    stores = TensorMap(c if aligned else None, _ROWS_PER_WARP)
    arguments: list[Argument] = [*_slab_maps(plan), c, _scales(plan), plan.problem.k, stores]
    return [call(plan, *arguments, ALIGNED_OUTPUT=int(aligned))]


def scaled_mma(plan: Plan) -> list[CudaCall]:
    return [call(plan, *plan.problem.inputs, plan.problem.c, _scales(plan))]


def quantize(plan: Plan) -> list[CudaCall]:
    problem: Any = plan.problem
    return [
        call(plan, problem.a, problem.c, problem.scales, Struct([maxima]), *region, **constants)
        for region, maxima, constants in quantizing_passes(plan)
    ]


def epilogue_gradient(plan: Plan) -> list[CudaCall]:
    def one_pass(plan: Plan, problem: Any) -> CudaCall:
        fused, sums = problem.epilogue, problem.of_bias
        inputs = [problem.a, fused.preactivation, fused.up]
        outputs = [problem.c if fused.activation else None, problem.of_up, sums]
        types = {"BIAS": CUDA_TYPES[(sums or problem.a).dtype], "HAS_BIAS": int(bool(sums))}
        return call(plan, inputs, outputs, ALIGNED=int(problem.is_aligned), **types)

    return [one_pass(each, each.problem) for each in passes_of(plan)]


def split_precision(plan: Plan) -> list[CudaCall]:
    (a, b, c), terms = plan.problem.operands, plan.workspace
    low, *others = (replace(plan, problem=Problem(terms[i : i + 2], c)) for i in (0, 2, 4))
    multiply = call(
        low, *(x for each in (low, *others) for x in _slab_maps(each)), c, plan.problem.k
    )
    split = replace(multiply, entry=1)
    return [_elementwise(split, a, *terms[::2]), _elementwise(split, b, *terms[1::2]), multiply]


def pad(plan: Plan) -> list[CudaCall]:
    return [_elementwise(call(plan), *plan.problem.operands)]


def _reduction(multiply: CudaCall, plan: Plan) -> CudaCall:
    """Of split-K: the file's second kernel."""
    (partials,) = plan.workspace
    arguments = Pointer(partials), _output(plan), plan.config.splits
    threads = plan.problem.m * partials.cols // 4
    return replace(multiply, entry=1, arguments=arguments, cluster=1, threads=threads)


def _output(plan: Plan) -> Argument:
    """The `Epilogue` of library/epilogue.cuh, or for a kernel that fuses nothing, C."""
    c, epilogue = plan.problem.c, plan.problem.epilogue
    fused = epilogue.bias, epilogue.preactivation, epilogue.up, epilogue.residual
    return [c, *fused] if plan.kernel.needs.fuses else c


def _batch(plan: Plan) -> Struct:
    return Struct([field for fields in batch_of(plan.problem) for field in fields])


def _scales(plan: Plan) -> Struct:
    a, b, bias = (getattr(plan.problem.epilogue, x) for x in ("scale_a", "scale_b", "bias"))
    return Struct([a, *a.strides, b, *b.strides, bias])


def _tma_loads(plan: Plan) -> list[Argument]:
    return [*_slab_maps(plan), _output(plan), plan.problem.k]


def _slab_maps(plan: Plan) -> list[TensorMap]:
    """The boxes that hopper_slabs.cuh loads. Blocks that share a slab each load a part."""
    config, (a, *weights) = plan.config, plan.problem.inputs
    of_a = (config.bk if a.transposed else config.bm) // config.cluster_n
    of_b = (config.bn if weights[0].transposed else config.bk) // config.cluster_m
    rounds = plan.kernel.needs.rounds_to_tf32
    of_a, of_b = (rows // ceil_div(rows, TALLEST_BOX) for rows in (of_a, of_b))
    return [TensorMap(a, of_a, rounds), *(TensorMap(b, of_b, rounds) for b in weights)]


def _promoted(plan: Plan) -> list[TensorMap]:
    """Fetching the next line with each helps DRAM, and otherwise only loads the L2."""
    a, *weights = _slab_maps(plan)
    of_b = 2 * LINE if streams_b(plan.problem) else LINE
    return [replace(a, promotion=LINE), *(replace(b, promotion=of_b) for b in weights)]


def _elementwise(kernel: CudaCall, *operands: Operand) -> CudaCall:
    """With a thread for each 16 bytes of the last operand."""
    rows, length = operands[-1].stored_shape
    threads = rows * ceil_div(length * operands[-1].dtype.itemsize, VECTOR_BYTES)
    return replace(kernel, arguments=operands, threads=threads)

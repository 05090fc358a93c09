"""Hopper's TMA and wgmma."""

from dataclasses import replace
from typing import Any

from gemm_suite.cuda import calls
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.plan import Config, Kernel, needs, schedules
from gemm_suite.triton_kernels.core.select import heuristics
from gemm_suite.triton_kernels.gemm.s20_split_k import choose_config as in_splits
from gemm_suite.triton_kernels.gemm.s22_swapped_operands import TALLEST
from gemm_suite.triton_kernels.gemm.s26_cluster_split_k import choose_config as in_low_splits
from gemm_suite.triton_kernels.releases import has_multicast

from ..stage import Ptx, Stage
from .instructions import CP_ASYNC, MMA_SYNC, TMA_LOAD, TMA_STORE, WGMMA

_TMA_WGMMA = Ptx(
    has=(TMA_LOAD, WGMMA, "mbarrier.try_wait", "st.global"),
    lacks=(MMA_SYNC, CP_ASYNC, TMA_STORE, "setmaxnreg"),
)
_WARP_SPECIALIZED = Ptx(
    has=(*_TMA_WGMMA.has, "mbarrier.arrive.shared", "setmaxnreg.dec", "setmaxnreg.inc"),
    lacks=(MMA_SYNC, CP_ASYNC, TMA_STORE),
)
_PERSISTENT = (TMA_LOAD, WGMMA, TMA_STORE)
_MULTICAST = f"{TMA_LOAD}*multicast"
_PDL = "griddepcontrol.wait"
_SWAPPED = Ptx(has=(TMA_LOAD, WGMMA, "st.global"), lacks=(_PDL, _MULTICAST, "atom", "red."))
# A load through the read-only cache could be moved to before the wait.
_DEPENDENT = Ptx(has=(TMA_LOAD, WGMMA, _PDL), lacks=("ld.global.nc", "atom", "red."))
_SPLIT_PRECISION = Ptx(
    has=(*_DEPENDENT.has, f"{WGMMA}*f32.bf16.bf16", "sub.f32"),
    lacks=(*_DEPENDENT.lacks, f"{WGMMA}*tf32"),
)
_IN_PAIRS = (*_PERSISTENT, ".reqnctapercluster 2")
if has_multicast():
    _MULTICAST_TWIN_PTX = Ptx(has=(*_IN_PAIRS, _MULTICAST, "barrier.cluster"), lacks=("st.global",))
    _MULTICAST_TWIN_NOTE = "Gluon. Not persistent, and its two blocks meet at a barrier each step."
else:
    _MULTICAST_TWIN_PTX = Ptx(has=_IN_PAIRS, lacks=(_MULTICAST,))
    _MULTICAST_TWIN_NOTE = "A cluster of two, but Triton 3.6 has no multicast."

NO_PRODUCER = "Plain Triton: the compiler pipelines across tiles, with no producer warp."

_TILES = Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)
_HEIGHTS = heuristics.MULTIPLES_OF_16
_LOW = heuristics.fit_to_rows(heuristics.best_fit(TALLEST))
_FITTED = heuristics.fit_to_waves(TALLEST, _HEIGHTS)
_WITH_PDL = heuristics.fit_to_waves(replace(TALLEST, dependent_launch=True), _HEIGHTS)

# What a kernel needs, how it takes its operands, and how its blocks divide the work.
_ANY_LOADS, _ANY_STORES = needs.TMA_ANY_LAYOUT, needs.in_any_layout(needs.TMA_LOADS_AND_STORES)
_STORING = calls.tma_loads_and_stores, schedules.persistent
_SWAPPING = _ANY_LOADS, calls.tma_loads, schedules.persistent
_ON_TERMS = needs.SPLIT_PRECISION, calls.split_precision, schedules.persistent_on_terms


def hopper_lesson(
    stem: str, layouts: needs.Needs, *how: Any, choose: Any = None, **changes: Any
) -> Kernel:
    """Its config is _TILES with `changes`, unless it has a way to `choose` one."""
    choose = choose or heuristics.best_fit(replace(_TILES, **changes))
    return cuda_kernel(f"gemm/{stem}", layouts, choose, *how)


LADDER = (
    Stage(
        hopper_lesson("s16_tma_wgmma", _ANY_LOADS, calls.tma_loads),
        cuda_ptx=_TMA_WGMMA,
        triton_note="Plain Triton: the compiler writes the ring and mbarriers that CUDA's shows.",
    ),
    Stage(
        hopper_lesson("s17_warp_specialized", needs.TMA_LOADS, calls.tma_loads),
        cuda_ptx=_WARP_SPECIALIZED,
        triton_note="Written in Gluon. Its consumer warps share a barrier in every step.",
    ),
    Stage(
        hopper_lesson("s18_persistent", _ANY_STORES, *_STORING),
        cuda_ptx=Ptx(has=(*_PERSISTENT, "setmaxnreg"), lacks=("st.global", _MULTICAST)),
        triton_ptx=Ptx(has=_PERSISTENT, lacks=("st.global", "setmaxnreg")),
        triton_note=NO_PRODUCER,
    ),
    Stage(
        hopper_lesson(
            "s19_multicast", needs.TMA_LOADS_AND_STORES, *_STORING, stages=4, cluster_m=2
        ),
        cuda_ptx=Ptx((*_PERSISTENT, _MULTICAST, "mapa", "barrier.cluster"), lacks=("st.global",)),
        triton_ptx=_MULTICAST_TWIN_PTX,
        triton_note=_MULTICAST_TWIN_NOTE,
    ),
    Stage(
        hopper_lesson(
            "s20_split_k", _ANY_LOADS, calls.split_k, schedules.split_k, choose=in_splits
        ),
        cuda_ptx=Ptx((TMA_LOAD, WGMMA, "ld.global", "add.f32"), lacks=_SWAPPED.lacks),
    ),
    Stage(
        hopper_lesson("s21_stream_k", _ANY_STORES, calls.stream_k, schedules.stream_k, stages=4),
        cuda_ptx=Ptx(has=(*_PERSISTENT, "st.release", "ld.acquire"), lacks=("atom*f32", "red.")),
        triton_ptx=Ptx(has=(*_PERSISTENT, "atom*release", "ld*acquire"), lacks=("atom*f32",)),
    ),
    Stage(
        hopper_lesson("s22_swapped_operands", *_SWAPPING, choose=_LOW),
        cuda_ptx=_SWAPPED,
        triton_note=NO_PRODUCER,
    ),
    Stage(
        hopper_lesson("s23_fitted_tiles", *_SWAPPING, choose=_FITTED),
        cuda_ptx=_SWAPPED,
        triton_note="Heights are powers of two, where CUDA's are multiples of 16.",
    ),
    Stage(
        hopper_lesson("s24_deferred_epilogue", *_SWAPPING, choose=_FITTED),
        cuda_ptx=replace(_SWAPPED, has=(*_SWAPPED.has, "setmaxnreg", "wgmma.wait_group*aligned 1")),
        triton_note="Gluon. Heights are powers of two, and fewer rows are deferred.",
    ),
    Stage(
        hopper_lesson("s25_dependent_launch", *_SWAPPING, choose=_WITH_PDL),
        cuda_ptx=_DEPENDENT,
        triton_note="Gluon. Heights are powers of two, and fewer rows are deferred.",
    ),
    Stage(
        hopper_lesson(
            "s26_cluster_split_k", _ANY_LOADS, calls.cluster_split_k, choose=in_low_splits
        ),
        cuda_ptx=Ptx((*_DEPENDENT.has, "ld.shared::cluster", "barrier.cluster"), _DEPENDENT.lacks),
        triton_ptx=replace(_DEPENDENT, lacks=(*_DEPENDENT.lacks, "barrier.cluster")),
        triton_note="Plain Triton has no distributed shared memory: a second kernel reduces.",
    ),
    Stage(
        hopper_lesson("s27_split_precision", *_ON_TERMS, bn=128, stages=7, dependent_launch=True),
        cuda_ptx=_SPLIT_PRECISION,
    ),
)

FUSED = (
    Stage(
        hopper_lesson(
            "s28_fused_epilogue",
            needs.BIAS_AND_GELU,
            calls.with_bias,
            schedules.persistent,
            choose=_LOW,
        ),
        cuda_ptx=replace(_SWAPPED, has=(*_SWAPPED.has, "ld.global", "ex2.approx")),
        triton_note=NO_PRODUCER,
    ),
)

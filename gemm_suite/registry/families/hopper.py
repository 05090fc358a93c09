"""Hopper's TMA and wgmma."""

from dataclasses import replace

from gemm_suite.cuda import calls
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.plan import ChooseConfig, Config, Kernel, schedules
from gemm_suite.triton_kernels.core.plan.needs import (
    SPLIT_PRECISION,
    TMA_LOADS,
    TMA_LOADS_AND_STORES,
    in_any_layout,
)
from gemm_suite.triton_kernels.core.select.heuristics import (
    MULTIPLES_OF_16,
    best_fit,
    fit_to_rows,
    fit_to_waves,
)
from gemm_suite.triton_kernels.gemm import s20_split_k, s26_cluster_split_k
from gemm_suite.triton_kernels.gemm.s22_swapped_operands import TALLEST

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
_SPLIT_K = Ptx(
    has=(TMA_LOAD, WGMMA, "ld.global", "add.f32"), lacks=("atom", "red.", _PDL, _MULTICAST)
)
_SWAPPED = Ptx(has=(TMA_LOAD, WGMMA, "st.global"), lacks=(_PDL, _MULTICAST, "atom", "red."))
_SWAPPED_WITH_ROLES = replace(_SWAPPED, has=(*_SWAPPED.has, "setmaxnreg"))
# A load through the read-only cache could be moved to before the wait.
_DEPENDENT = Ptx(has=(TMA_LOAD, WGMMA, _PDL), lacks=("ld.global.nc", "atom", "red."))
_SPLIT_PRECISION = Ptx(
    has=(*_DEPENDENT.has, f"{WGMMA}*f32.bf16.bf16", "sub.f32"),
    lacks=(*_DEPENDENT.lacks, f"{WGMMA}*tf32"),
)

_ANY_LOADS, _ANY_LOADS_AND_STORES = map(in_any_layout, (TMA_LOADS, TMA_LOADS_AND_STORES))
_TILES = Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)


def _swapped(stem: str, choose_config: ChooseConfig) -> Kernel:
    return cuda_kernel(
        f"gemm/{stem}", _ANY_LOADS, choose_config, calls.tma_loads, schedules.persistent
    )


LADDER = (
    Stage(
        cuda_kernel("gemm/s16_tma_wgmma", _ANY_LOADS, best_fit(_TILES), calls.tma_loads),
        cuda_ptx=_TMA_WGMMA,
        triton_ptx=_TMA_WGMMA,
        triton_note="Plain Triton: the compiler writes the ring and mbarriers that CUDA's shows.",
    ),
    Stage(
        cuda_kernel("gemm/s17_warp_specialized", TMA_LOADS, best_fit(_TILES), calls.tma_loads),
        cuda_ptx=_WARP_SPECIALIZED,
        triton_ptx=_WARP_SPECIALIZED,
        triton_note="Written in Gluon. Its consumer warps share a barrier in every step.",
    ),
    Stage(
        cuda_kernel(
            "gemm/s18_persistent",
            _ANY_LOADS_AND_STORES,
            best_fit(_TILES),
            calls.tma_loads_and_stores,
            schedules.persistent,
        ),
        cuda_ptx=Ptx(has=(*_PERSISTENT, "setmaxnreg"), lacks=("st.global", _MULTICAST)),
        triton_ptx=Ptx(has=_PERSISTENT, lacks=("st.global", "setmaxnreg")),
        triton_note="Plain Triton: the compiler pipelines across tiles, with no producer warp.",
    ),
    Stage(
        cuda_kernel(
            "gemm/s19_multicast",
            TMA_LOADS_AND_STORES,
            best_fit(replace(_TILES, stages=4, cluster_m=2)),
            calls.tma_loads_and_stores,
            schedules.persistent,
        ),
        cuda_ptx=Ptx(
            has=(*_PERSISTENT, _MULTICAST, "mapa", "barrier.cluster"), lacks=("st.global",)
        ),
        triton_ptx=Ptx(has=(*_PERSISTENT, ".reqnctapercluster 2"), lacks=(_MULTICAST,)),
        triton_note="A cluster of two, but Triton 3.6 has no multicast.",
    ),
    Stage(
        cuda_kernel(
            "gemm/s20_split_k",
            _ANY_LOADS,
            s20_split_k.choose_config,
            calls.split_k,
            schedules.split_k,
        ),
        cuda_ptx=_SPLIT_K,
        triton_ptx=_SPLIT_K,
    ),
    Stage(
        cuda_kernel(
            "gemm/s21_stream_k",
            _ANY_LOADS_AND_STORES,
            best_fit(replace(_TILES, stages=4)),
            calls.stream_k,
            schedules.stream_k,
        ),
        cuda_ptx=Ptx(has=(*_PERSISTENT, "st.release", "ld.acquire"), lacks=("atom", "red.")),
        triton_ptx=Ptx(has=(*_PERSISTENT, "atom*release", "ld*acquire"), lacks=("atom*f32",)),
    ),
    Stage(
        _swapped("s22_swapped_operands", fit_to_rows(best_fit(TALLEST))),
        cuda_ptx=_SWAPPED_WITH_ROLES,
        triton_ptx=_SWAPPED,
        triton_note="Plain Triton, with no producer warp, as in its persistent.",
    ),
    Stage(
        _swapped("s23_fitted_tiles", fit_to_waves(TALLEST, MULTIPLES_OF_16)),
        cuda_ptx=_SWAPPED_WITH_ROLES,
        triton_ptx=_SWAPPED,
        triton_note="A tile has two parts, each a power of two high, so there are fewer heights.",
    ),
    Stage(
        _swapped("s24_deferred_epilogue", fit_to_waves(TALLEST, MULTIPLES_OF_16)),
        cuda_ptx=_SWAPPED_WITH_ROLES,
        triton_ptx=_SWAPPED_WITH_ROLES,
        triton_note="Gluon. Heights are powers of two, and fewer rows are deferred.",
    ),
    Stage(
        _swapped(
            "s25_dependent_launch",
            fit_to_waves(replace(TALLEST, dependent_launch=True), MULTIPLES_OF_16),
        ),
        cuda_ptx=_DEPENDENT,
        triton_ptx=_DEPENDENT,
        triton_note="Gluon. Heights are powers of two, and fewer rows are deferred.",
    ),
    Stage(
        cuda_kernel(
            "gemm/s26_cluster_split_k",
            _ANY_LOADS,
            s26_cluster_split_k.choose_config,
            calls.cluster_split_k,
        ),
        cuda_ptx=replace(
            _DEPENDENT, has=(*_DEPENDENT.has, "ld.shared::cluster", "barrier.cluster")
        ),
        triton_ptx=replace(_DEPENDENT, lacks=(*_DEPENDENT.lacks, "barrier.cluster")),
        triton_note="Triton cannot read another block's shared memory: a second kernel reduces.",
    ),
    Stage(
        cuda_kernel(
            "gemm/s27_split_precision",
            SPLIT_PRECISION,
            best_fit(replace(_TILES, bn=128, stages=7, dependent_launch=True)),
            calls.split_precision,
            schedules.persistent_on_terms,
        ),
        cuda_ptx=_SPLIT_PRECISION,
        triton_ptx=_SPLIT_PRECISION,
    ),
)

"""Hopper's TMA and wgmma."""

from dataclasses import replace

from gemm_suite.cuda.gemm import (
    CudaClusterSplitK,
    CudaGemm,
    CudaSplitK,
    CudaSplitPrecision,
    tma_loads,
    tma_loads_and_either_stores,
    tma_loads_and_fused_stores,
    tma_loads_and_stores,
)
from gemm_suite.triton_kernels.common.candidates import (
    cluster_ranges,
    fitted_tiles,
    multicast_ranges,
)
from gemm_suite.triton_kernels.common.config import Config, best_fit
from gemm_suite.triton_kernels.common.needs import (
    FITTED,
    SPLIT_PRECISION,
    TMA_LOADS,
    TMA_LOADS_AND_STORES,
    in_any_layout,
)
from gemm_suite.triton_kernels.common.partition import Persistent, SplitK, StreamK, Terms
from gemm_suite.triton_kernels.common.tuning import Tuned

from ..stage import Ptx, Stage, Variant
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
_SPLIT_K = Ptx(has=(TMA_LOAD, WGMMA, "ld.global", "add.f32"), lacks=("atom", "red."))
# A load through the read-only cache could be moved to before the wait.
_FITTED = Ptx(has=(TMA_LOAD, WGMMA, "griddepcontrol.wait"), lacks=("ld.global.nc", "atom", "red."))
_SPLIT_PRECISION = Ptx(
    has=(*_FITTED.has, f"{WGMMA}*f32.bf16.bf16", "sub.f32"), lacks=(*_FITTED.lacks, f"{WGMMA}*tf32")
)

_ANY_LOADS, _ANY_LOADS_AND_STORES = map(in_any_layout, (TMA_LOADS, TMA_LOADS_AND_STORES))
_TILES = Config(bm=128, bn=256, bk=64, warps=8, stages=3, group_m=16)


LADDER = (
    Stage(
        CudaGemm(_ANY_LOADS, best_fit(_TILES), "s16_tma_wgmma", tma_loads),
        _TMA_WGMMA,
        _TMA_WGMMA,
    ),
    Stage(
        CudaGemm(TMA_LOADS, best_fit(_TILES), "s17_warp_specialized", tma_loads),
        cuda_ptx=_WARP_SPECIALIZED,
        triton_ptx=_WARP_SPECIALIZED,
        triton_note="Written in Gluon. Its consumer warps share a barrier in every step.",
    ),
    Stage(
        CudaGemm(
            _ANY_LOADS_AND_STORES,
            best_fit(_TILES),
            "s18_persistent",
            tma_loads_and_fused_stores,
            partition=Persistent(),
        ),
        cuda_ptx=Ptx(has=(*_PERSISTENT, "setmaxnreg"), lacks=("st.global", _MULTICAST)),
        triton_ptx=Ptx(has=_PERSISTENT, lacks=("st.global", "setmaxnreg")),
        triton_note="Plain Triton: the compiler pipelines across tiles, with no producer warp.",
    ),
    Stage(
        CudaGemm(
            TMA_LOADS_AND_STORES,
            best_fit(replace(_TILES, stages=4, cluster_m=2)),
            "s19_multicast",
            tma_loads_and_stores,
            partition=Persistent(),
        ),
        cuda_ptx=Ptx(
            has=(*_PERSISTENT, _MULTICAST, "mapa", "barrier.cluster"), lacks=("st.global",)
        ),
        triton_ptx=Ptx(has=(*_PERSISTENT, ".reqnctapercluster 2"), lacks=(_MULTICAST,)),
        triton_note="A cluster of two, but Triton 3.6 has no multicast.",
    ),
    Stage(
        CudaSplitK(
            _ANY_LOADS,
            Tuned("cuda.split_k", multicast_ranges),
            "s20_split_k",
            tma_loads,
            partition=SplitK(),
        ),
        cuda_ptx=_SPLIT_K,
        triton_ptx=_SPLIT_K,
    ),
    Stage(
        CudaGemm(
            _ANY_LOADS_AND_STORES,
            best_fit(replace(_TILES, stages=4)),
            "s21_stream_k",
            tma_loads_and_stores,
            partition=StreamK(),
        ),
        cuda_ptx=Ptx(has=(*_PERSISTENT, "st.release", "ld.acquire"), lacks=("atom", "red.")),
        triton_ptx=Ptx(has=(*_PERSISTENT, "atom*release", "ld*acquire"), lacks=("atom*f32",)),
    ),
    Stage(
        CudaGemm(
            FITTED,
            Tuned("cuda.fitted_tiles", fitted_tiles),
            "s22_fitted_tiles",
            tma_loads_and_either_stores,
            partition=Persistent(),
        ),
        cuda_ptx=_FITTED,
        triton_ptx=_FITTED,
        triton_note="Gluon. Heights are sums of two powers of two, and there is no multicast.",
        variants={
            "prompt": Variant({"defers_stores": False}),
            "serial": Variant({"dependent_launch": False}),
        },
    ),
    Stage(
        CudaClusterSplitK(
            FITTED,
            Tuned("cuda.cluster_split_k", cluster_ranges, splits_in_cluster=True),
            "s23_cluster_split_k",
            tma_loads,
        ),
        cuda_ptx=replace(_FITTED, has=(*_FITTED.has, "ld.shared::cluster", "barrier.cluster")),
        triton_ptx=replace(_FITTED, lacks=(*_FITTED.lacks, "barrier.cluster")),
        triton_note="Triton cannot read another block's shared memory: a second kernel adds up.",
    ),
    Stage(
        CudaSplitPrecision(
            SPLIT_PRECISION,
            best_fit(replace(_TILES, bn=128, stages=7, dependent_launch=True)),
            "s24_split_precision",
            partition=Terms(),
        ),
        cuda_ptx=_SPLIT_PRECISION,
        triton_ptx=_SPLIT_PRECISION,
    ),
)

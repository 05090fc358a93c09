"""fp32 on the CUDA cores."""

from dataclasses import replace

from gemm_suite.cuda.calls import matrices
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.plan import Config, Kernel
from gemm_suite.triton_kernels.core.plan.needs import FP32, FP32_CP_ASYNC, in_any_layout
from gemm_suite.triton_kernels.core.select.heuristics import best_fit

from ..stage import Ptx, Stage, Variant
from .instructions import FMA, MMA_SYNC, VECTOR_LOAD, WGMMA

_UNSHARED = Ptx(has=("ld.global", FMA), lacks=("ld.shared", "bar.sync", VECTOR_LOAD, MMA_SYNC))
_SHARED = Ptx(has=("ld.shared", "bar.sync", FMA), lacks=(MMA_SYNC, WGMMA, "cp.async"))
_SCALAR = replace(_SHARED, lacks=(*_SHARED.lacks, VECTOR_LOAD))
_VECTORS = replace(_SHARED, has=(*_SHARED.has, VECTOR_LOAD, "ld.shared.v4", "st.shared*v4"))
_ANY_CP_ASYNC = "cp.async.c*.shared.global"  # of vectors, or of single floats to transpose a slab
_PIPELINED = Ptx(
    has=(_ANY_CP_ASYNC, "cp.async.wait_group", FMA), lacks=("ld.global", MMA_SYNC, WGMMA)
)

_SMALL = Config(bm=64, bn=64, bk=16, warps=4)
_LAST = Config(bm=128, bn=256, bk=16, warps=8, stages=3, hilbert=True, partial_barriers=True)


def _cuda(stem: str, *configs: Config) -> Kernel:
    return cuda_kernel(f"gemm/{stem}", FP32, best_fit(*configs), matrices)


LADDER = (
    Stage(_cuda("s01_naive", Config(bm=32, bn=8, warps=8)), _UNSHARED),
    Stage(_cuda("s02_coalesced", Config(bm=16, bn=32, warps=16)), _UNSHARED),
    Stage(
        _cuda("s03_shared_tiling", Config(bm=16, bn=32, bk=64, warps=16)),
        cuda_ptx=_SCALAR,
        triton_ptx=_SHARED,
        triton_note="The compiler already vectorizes the copies.",
    ),
    Stage(_cuda("s04_register_tile_1d", Config(bm=64, bn=64, bk=16, warps=8)), _SCALAR),
    Stage(
        _cuda("s05_register_tile_2d", Config(bm=128, bn=128, bk=32, warps=16), _SMALL),
        cuda_ptx=_SCALAR,
        triton_ptx=_VECTORS,
        triton_note="The compiler picks the thread tile, and already vectorizes.",
    ),
    Stage(_cuda("s06_vectorized", Config(bm=128, bn=128, bk=32, warps=8), _SMALL), _VECTORS),
    Stage(
        _cuda(
            "s07_warp_tiled",
            Config(bm=128, bn=256, bk=32, warps=8, stages=2),
            replace(_SMALL, stages=2),
        ),
        cuda_ptx=_VECTORS,
        # With a transposed B, both slabs are transposed, and so stored float by float.
        triton_ptx=replace(_SHARED, has=(*_SHARED.has, VECTOR_LOAD, "ld.shared.v4")),
        triton_note="The compiler keeps two barriers a step, where CUDA's has one.",
    ),
    Stage(
        replace(
            _cuda("s08_pipelined", _LAST, replace(_LAST, bm=64, bn=64)),
            needs=in_any_layout(FP32_CP_ASYNC),
        ),
        # Barrier 0 is the block-wide one.
        cuda_ptx=Ptx((*_PIPELINED.has, "bar.sync %r"), (*_PIPELINED.lacks, "bar.sync 0")),
        triton_ptx=Ptx((*_PIPELINED.has, "bar.sync 0"), _PIPELINED.lacks),
        triton_note="It has no partial barriers, so every barrier is block-wide.",
        variants={
            "row_order": Variant({"hilbert": False}),
            "block_sync": Variant({"partial_barriers": False}, backends=("cuda",)),
        },
    ),
)

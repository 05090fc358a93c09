"""The ladder, in reading order."""

from dataclasses import replace

from gemm_suite.cuda import gemm as cuda
from gemm_suite.cuda.gemm import CudaGemm
from gemm_suite.triton_kernels.common import needs

from . import cuda_configs as configs
from .stage import Ptx, Stage

_MMA_SYNC, _WGMMA, _CP_ASYNC = "mma.sync", "wgmma.mma_async", "cp.async.cg"
_TMA = "cp.async.bulk.tensor"
_TMA_LOAD, _TMA_STORE = f"{_TMA}.2d.shared", f"{_TMA}.2d.global"

_SHARED_TILING = Ptx(
    has=("ld.shared", "bar.sync", "fma.rn.f32"), lacks=(_MMA_SYNC, _WGMMA, "cp.async")
)
_TMA_WGMMA = Ptx(
    has=(_TMA_LOAD, _WGMMA, "mbarrier.try_wait", "st.global"),
    lacks=(_MMA_SYNC, _CP_ASYNC, _TMA_STORE, "setmaxnreg"),
)
_WARP_SPECIALIZED = Ptx(
    has=(*_TMA_WGMMA.has, "mbarrier.arrive.shared", "setmaxnreg.dec", "setmaxnreg.inc"),
    lacks=(_MMA_SYNC, _CP_ASYNC, _TMA_STORE),
)

_MULTISTAGE = Stage(
    CudaGemm(needs.CP_ASYNC, configs.multistage, "s13_multistage", cuda.pointers),
    cuda_ptx=Ptx(
        has=(_CP_ASYNC, "cp.async.wait_group", "ldmatrix", _MMA_SYNC),
        lacks=(_WGMMA, _TMA, "ld.global", "st.shared"),
    ),
    triton_ptx=Ptx(has=(_CP_ASYNC, "cp.async.wait_group"), lacks=(_TMA, "ld.global")),
    triton_note="On Hopper, tl.dot emits wgmma. CUDA's uses mma.sync.",
)


def _multistage_in_order(stem: str) -> Stage:
    return replace(_MULTISTAGE, cuda=replace(_MULTISTAGE.cuda, stem=stem))


_LADDER = (
    Stage(
        CudaGemm(needs.FP32, configs.shared_tiling, "s03_shared_tiling", cuda.row_major_pointers),
        cuda_ptx=_SHARED_TILING,
        triton_ptx=_SHARED_TILING,
    ),
    replace(_MULTISTAGE, variants={"depth2": {"stages": 2}, "depth4": {"stages": 4}}),
    _multistage_in_order("s14_swizzled_order"),
    _multistage_in_order("s15_hilbert_order"),
    Stage(
        CudaGemm(needs.TMA_LOADS, configs.hopper, "s16_tma_wgmma", cuda.tma_loads),
        cuda_ptx=_TMA_WGMMA,
        triton_ptx=_TMA_WGMMA,
    ),
    Stage(
        CudaGemm(needs.TMA_LOADS, configs.hopper, "s17_warp_specialized", cuda.tma_loads),
        cuda_ptx=_WARP_SPECIALIZED,
        triton_ptx=_WARP_SPECIALIZED,
        triton_note="Written in Gluon. Its consumer warps share a barrier in every step.",
    ),
    Stage(
        CudaGemm(
            needs.TMA_LOADS_AND_STORES,
            configs.hopper,
            "s18_persistent",
            cuda.tma_loads_and_stores,
            persistent=True,
        ),
        cuda_ptx=Ptx(has=(_TMA_LOAD, _WGMMA, _TMA_STORE, "setmaxnreg"), lacks=("st.global",)),
        triton_ptx=Ptx(has=(_TMA_LOAD, _WGMMA, _TMA_STORE), lacks=("st.global", "setmaxnreg")),
        triton_note="Plain Triton: the compiler pipelines across tiles, with no producer warp.",
    ),
)

STAGES = {stage.name: stage for stage in _LADDER}

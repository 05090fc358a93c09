"""fp16 and bf16 on the tensor cores, with the instructions of Turing and Ampere."""

from dataclasses import replace

from gemm_suite.cuda.calls import matrices
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.plan import Config, Kernel, needs
from gemm_suite.triton_kernels.core.select.heuristics import best_fit

from ..stage import Ptx, Stage, Variant
from .instructions import CP_ASYNC, MMA_SYNC, TMA, VECTOR_LOAD, WGMMA

_THROUGH_REGISTERS = Ptx(
    has=(VECTOR_LOAD, "st.shared", "ldmatrix", MMA_SYNC), lacks=("wmma", WGMMA, "cp.async")
)
_SMALL = Config(bm=64, bn=64, bk=32, warps=2)


def _cuda(stem: str, *configs: Config) -> Kernel:
    return cuda_kernel(f"gemm/{stem}", needs.TENSOR_CORES, best_fit(*configs), matrices)


def _multistage(stem: str) -> Stage:
    large = Config(bm=256, bn=128, bk=64, warps=8, stages=3, group_m=8)
    return Stage(
        cuda_kernel(
            f"gemm/{stem}",
            needs.in_any_layout(needs.CP_ASYNC),
            best_fit(large, replace(large, bm=128, bk=32, warps=4)),
            matrices,
        ),
        cuda_ptx=Ptx(
            has=(CP_ASYNC, "cp.async.wait_group", "ldmatrix", MMA_SYNC),
            lacks=(WGMMA, TMA, "ld.global", "st.shared"),
        ),
        triton_ptx=Ptx(has=(CP_ASYNC, "cp.async.wait_group"), lacks=(TMA, "ld.global")),
        triton_note="On Hopper, tl.dot emits wgmma. CUDA's uses mma.sync.",
    )


LADDER = (
    Stage(
        _cuda("s09_wmma", Config(bm=128, bn=128, bk=32, warps=4), _SMALL),
        cuda_ptx=Ptx(has=("wmma.load", "wmma.mma"), lacks=(MMA_SYNC, "ldmatrix", "cp.async")),
        triton_ptx=Ptx(has=(VECTOR_LOAD, "st.shared"), lacks=("wmma", "cp.async")),
        triton_note="It has no WMMA. This is a plain tl.dot: swizzled, and wgmma on Hopper.",
    ),
    Stage(
        _cuda("s10_mma_sync", Config(bm=128, bn=128, bk=32, warps=4), _SMALL), _THROUGH_REGISTERS
    ),
    Stage(
        _cuda("s11_swizzled_shared", Config(bm=128, bn=128, bk=64, warps=4), _SMALL),
        cuda_ptx=replace(_THROUGH_REGISTERS, has=(*_THROUGH_REGISTERS.has, "xor")),
        triton_ptx=_THROUGH_REGISTERS,
    ),
    Stage(
        _cuda(
            "s12_double_buffered",
            Config(bm=128, bn=256, bk=64, warps=8, stages=2),
            replace(_SMALL, stages=2),
        ),
        _THROUGH_REGISTERS,
    ),
    replace(
        _multistage("s13_multistage"),
        variants={f"depth{depth}": Variant({"stages": depth}) for depth in (2, 4)},
    ),
    _multistage("s14_swizzled_order"),
    _multistage("s15_hilbert_order"),
)

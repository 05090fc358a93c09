"""Transposes."""

from gemm_suite.cuda.calls import matrices
from gemm_suite.cuda.kernel import cuda_kernel
from gemm_suite.triton_kernels.core.plan import ChooseConfig, Config, Kernel
from gemm_suite.triton_kernels.core.plan.needs import DATA_MOVEMENT
from gemm_suite.triton_kernels.core.problem import Device, Problem
from gemm_suite.triton_kernels.core.select.heuristics import best_fit

from ..stage import Ptx, Stage
from .instructions import VECTOR_LOAD, VECTOR_STORE

_DIRECT = Ptx(has=("ld.global", "st.global"), lacks=("st.shared", "bar.sync", VECTOR_LOAD))
_SHARED = Ptx(has=("bar.sync", "ld.shared"), lacks=(VECTOR_LOAD, VECTOR_STORE))
_SWIZZLED = Ptx(has=(*_SHARED.has, "xor"), lacks=_SHARED.lacks)
_VECTORS = Ptx(has=(VECTOR_LOAD, "bar.sync", VECTOR_STORE), lacks=())


def _cuda(stem: str, choose_config: ChooseConfig) -> Kernel:
    return cuda_kernel(f"transpose/{stem}", DATA_MOVEMENT, choose_config, matrices)


def _vector_squares(problem: Problem, device: Device) -> Config:
    side = 256 // problem.itemsize
    return Config(bm=side, bn=side, warps=8, dependent_launch=True)


LADDER = (
    Stage(_cuda("t01_naive", best_fit(Config(8, 32, warps=8))), _DIRECT),
    Stage(_cuda("t02_shared_tile", best_fit(Config(32, 32, warps=2))), _SHARED),
    Stage(_cuda("t03_swizzled", best_fit(Config(64, 64, warps=4))), _SWIZZLED),
    Stage(
        _cuda("t04_vectorized", _vector_squares),
        cuda_ptx=_VECTORS,
        triton_note="A plain load and store: the compiler vectorizes and swizzles.",
    ),
)

"""Transposes."""

import torch

from gemm_suite.cuda.transpose import CudaTranspose
from gemm_suite.triton_kernels.common.config import Config

from ..stage import Ptx, TransposeStage
from .instructions import VECTOR_LOAD, VECTOR_STORE

_DIRECT = Ptx(has=("ld.global", "st.global"), lacks=("st.shared", "bar.sync", VECTOR_LOAD))
_SHARED = Ptx(has=("bar.sync", "ld.shared"), lacks=(VECTOR_LOAD, VECTOR_STORE))
_SWIZZLED = Ptx(has=(*_SHARED.has, "xor"), lacks=_SHARED.lacks)
_VECTORS = Ptx(has=(VECTOR_LOAD, "bar.sync", VECTOR_STORE), lacks=())


def _vector_squares(dtype: torch.dtype) -> Config:
    side = 256 // dtype.itemsize
    return Config(bm=side, bn=side, warps=8, dependent_launch=True)


LADDER = (
    TransposeStage(CudaTranspose(lambda _: Config(8, 32, warps=8), "t01_naive"), _DIRECT, _DIRECT),
    TransposeStage(
        CudaTranspose(lambda _: Config(32, 32, warps=2), "t02_shared_tile"), _SHARED, _SHARED
    ),
    TransposeStage(
        CudaTranspose(lambda _: Config(64, 64, warps=4), "t03_swizzled"), _SWIZZLED, _SWIZZLED
    ),
    TransposeStage(
        CudaTranspose(_vector_squares, "t04_vectorized"),
        cuda_ptx=_VECTORS,
        triton_ptx=_VECTORS,
        triton_note="A plain load and store: the compiler vectorizes and swizzles.",
    ),
)

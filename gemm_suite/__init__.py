"""GEMM kernels in raw CUDA, their Triton twins, and the references they are measured against."""

from .registry.api import matmul
from .registry.contenders import kernels

__all__ = ["kernels", "matmul"]

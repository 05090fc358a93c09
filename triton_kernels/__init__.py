"""GEMM kernels in Triton. Needs only torch and triton, and works when copied under any name."""

from .api import matmul

__all__ = ["matmul"]

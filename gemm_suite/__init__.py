"""GEMM kernels in raw CUDA, their Triton twins, and the references they are measured against."""

from .registry.api import API as _API
from .registry.contenders import kernels

matmul = _API.matmul
linear = _API.linear
gated_linear = _API.gated_linear
patch = _API.patch
transpose = _API.transpose
explain = _API.explain

__all__ = ["explain", "gated_linear", "kernels", "linear", "matmul", "patch", "transpose"]

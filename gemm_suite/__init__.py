"""GEMM kernels in raw CUDA, their Triton twins, and the references they are measured against."""

from .registry.api import API as _API
from .registry.contenders import kernels

__version__ = "0.2.0"

matmul = _API.matmul
linear = _API.linear
gated_linear = _API.gated_linear
grouped_matmul = _API.grouped_matmul
scaled_matmul = _API.scaled_matmul
quantize = _API.quantize
patch = _API.patch
transpose = _API.transpose
explain = _API.explain

__all__ = ["explain", "gated_linear", "grouped_matmul", "kernels", "linear", "matmul", "patch"]
__all__ += ["quantize", "scaled_matmul", "transpose"]

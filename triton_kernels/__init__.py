"""GEMM kernels in Triton. Needs only torch and triton, and works when copied under any name."""

from .api import API as _API

matmul = _API.matmul
linear = _API.linear
gated_linear = _API.gated_linear
grouped_matmul = _API.grouped_matmul
scaled_matmul = _API.scaled_matmul
quantize = _API.quantize
patch = _API.patch
transpose = _API.transpose  # hides the folder of that name, but not from `from ... import`
explain = _API.explain

__all__ = ["explain", "gated_linear", "grouped_matmul", "linear", "matmul", "patch"]
__all__ += ["quantize", "scaled_matmul", "transpose"]

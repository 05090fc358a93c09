"""GEMM kernels in Triton. Needs only torch and triton, and works when copied under any name."""

from .api import API as _API

matmul = _API.matmul
linear = _API.linear
gated_linear = _API.gated_linear
patch = _API.patch
transpose = _API.transpose  # hides the folder of that name, but not from `from ... import`
explain = _API.explain

__all__ = ["explain", "gated_linear", "linear", "matmul", "patch", "transpose"]

"""Skipping what this GPU cannot do, with the reason."""

import pytest
import torch

from gemm_suite.triton_kernels.core.problem import describe_device
from tests.routes import plainest, why_not


def this_device():
    return describe_device(torch.device("cuda", torch.cuda.current_device()))


def supported_dtype(kernel, dtype=None):
    dtype = dtype or kernel.dtypes[0]
    if reason := why_not(kernel, plainest(kernel, dtype), this_device()):
        pytest.skip(reason)
    return dtype


def require_memory(gibibytes):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < gibibytes << 30:
        pytest.skip(f"needs {gibibytes} GiB of GPU memory")

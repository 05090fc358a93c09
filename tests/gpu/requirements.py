"""Skipping what this GPU cannot do, with the reason."""

import pytest
import torch

from gemm_suite.triton_kernels.common.device import describe_device
from gemm_suite.triton_kernels.common.problem import Problem


def this_device():
    return describe_device(torch.device("cuda", torch.cuda.current_device()))


def supported_dtype(gemm, dtype=None):
    dtype = dtype or gemm.dtypes[0]
    if reason := gemm.why_not_on(Problem(256, 256, 256, dtype, dtype, False), this_device()):
        pytest.skip(reason)
    return dtype


def require_memory(gibibytes):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < gibibytes << 30:
        pytest.skip(f"needs {gibibytes} GiB of GPU memory")

"""A pytest plugin that spoils the CUDA shared-tiling kernel in the way that $SABOTAGE names."""

import os

import torch

from gemm_suite.cuda.gemm import CudaGemm

run_as_written = CudaGemm.run


def slow(gemm, a, b, out, device):
    run_as_written(gemm, a, b, out, device)
    run_as_written(gemm, a[: len(a) // 4], b, out[: len(a) // 4], device)


def skip_last_tile(gemm, a, b, out, device):
    run_as_written(gemm, a[:, :-32], b[:-32], out, device)


def escape_capture(gemm, a, b, out, device):
    if torch.cuda.is_current_stream_capturing():
        out[0, 0].zero_()
    else:
        run_as_written(gemm, a, b, out, device)


def fault(gemm, a, b, out, device):
    def with_null_input(call):
        arguments = gemm.arguments(call)
        ((_, aim),) = arguments[0].pointers
        aim(0)
        return arguments

    broken = CudaGemm(gemm.needs, gemm.choose_config, gemm.stem, with_null_input)
    run_as_written(broken, a, b, out, device)


def interrupt(gemm, a, b, out, device):
    if len(a) > 1024:
        raise KeyboardInterrupt
    run_as_written(gemm, a, b, out, device)


def pytest_configure():
    CudaGemm.run = globals()[os.environ["SABOTAGE"]]

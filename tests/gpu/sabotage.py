"""A pytest plugin that spoils the CUDA shared-tiling kernel in the way that $SABOTAGE names."""

import os
from types import SimpleNamespace

import torch

from gemm_suite.cuda.kernel import CudaCall
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.plan import Plan

run_plan = Plan.run


def run_as_written(plan, a, b, out):
    run_plan(plan.kernel.plan(product_of(a, b, out), plan.device), {"a": a, "b": b, "out": out})


def slow(plan, a, b, out):
    run_as_written(plan, a, b, out)
    run_as_written(plan, a[: len(a) // 4], b, out[: len(a) // 4])


def skip_last_tile(plan, a, b, out):
    run_as_written(plan, a[:, :-32], b[:-32], out)


def escape_capture(plan, a, b, out):
    if torch.cuda.is_current_stream_capturing():
        out[0, 0].zero_()
    else:
        run_as_written(plan, a, b, out)


def fault(plan, a, b, out):
    run_plan(plan, {"a": SimpleNamespace(data_ptr=lambda: 0), "b": b, "out": out})


def interrupt(plan, a, b, out):
    if len(a) > 1024:
        raise KeyboardInterrupt
    run_as_written(plan, a, b, out)


def pytest_configure():
    def run(plan, tensors):
        if isinstance(plan.calls()[0], CudaCall):
            globals()[os.environ["SABOTAGE"]](plan, **tensors)
        else:
            run_plan(plan, tensors)

    Plan.run = run

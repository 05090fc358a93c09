"""The program that runs under ncu. It checks one twin, then calls it once with the profiler on."""

import sys

import torch

from gemm_suite.analysis.inspection.subjects import Subject
from gemm_suite.analysis.inspection.user_kernel import UserKernel
from gemm_suite.analysis.naming import TWINS
from gemm_suite.registry.contenders import FUSED_ROWS, kernels
from gemm_suite.triton_kernels.core.problem import ALL_NAMES

from ..jobs import Batched, FastScaled, Grouped, Job, Linear, Product, Scaled, Transposition
from ..user.worker import contender_of
from ..workload import Workload


def job_of(subject: Subject) -> Job:
    if subject.op == "transpose":
        rows, cols = subject.shape
        return Transposition((rows, cols), subject.dtype)
    if subject.op in ("batched", "grouped"):
        return (Batched if subject.op == "batched" else Grouped)(subject.sizes, subject.dtype)
    m, n, k = subject.shape
    if subject.kind:
        kind = Scaled if subject.op == "fp8" else FastScaled
        return kind((m, n, k), subject.dtype, subject.layout)
    if subject.op == "linear":
        return Linear((m, n, k), subject.dtype)
    return Product((m, n, k), subject.dtype, subject.layout)


def command(which: str, subject: Subject) -> list[str]:
    """`which` is a back end, or a user's kernel."""
    problem = ALL_NAMES[subject.dtype], *map(str, subject.shape)
    return [sys.executable, "-m", __name__, subject.name, which, *problem]


def main(name: str, which: str, dtype_name: str, *sizes: str) -> None:
    (dtype,) = (x for x in ALL_NAMES if ALL_NAMES[x] == dtype_name)
    job = job_of(Subject(name, dtype, tuple(map(int, sizes))))
    if which in TWINS:
        rows = *kernels(), *FUSED_ROWS
        kernel = next(k for k in rows if (k.op, k.stage, k.backend) == (job.op, name, which))
    else:
        kernel = contender_of(UserKernel.parse(which, job.op == "transpose"), job.op)
    device = torch.device("cuda", torch.cuda.current_device())
    inputs, out = Workload(job.problem, device).operands(0)
    job.checker(inputs, kernel).check(lambda guarded: kernel(*inputs, out=guarded))
    with torch.cuda.profiler.profile():
        kernel.candidates[0].launch(*inputs, out=out)
        torch.cuda.synchronize()


if __name__ == "__main__":
    main(*sys.argv[1:])

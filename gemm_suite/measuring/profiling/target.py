"""The program that runs under ncu. It checks one twin, then calls it once with the profiler on."""

import sys

import torch

from gemm_suite.analysis.inspection.subjects import Subject
from gemm_suite.registry.contenders import FUSED_ROWS, kernels
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES

from ..dtypes import parse_dtype
from ..jobs import Job, Linear, Product, Transposition
from ..workload import Workload


def job_of(subject: Subject) -> Job:
    if subject.op == "transpose":
        rows, cols = subject.shape
        return Transposition((rows, cols), subject.dtype)
    m, n, k = subject.shape
    if subject.op == "linear":
        return Linear((m, n, k), subject.dtype)
    return Product((m, n, k), subject.dtype, subject.layout)


def command(backend: str, subject: Subject) -> list[str]:
    problem = DTYPE_NAMES[subject.dtype], *map(str, subject.shape)
    return [sys.executable, "-m", __name__, subject.name, backend, *problem]


def main(name: str, backend: str, dtype_name: str, *sizes: str) -> None:
    job = job_of(Subject(name, parse_dtype(dtype_name), tuple(map(int, sizes))))
    rows = *kernels(), *FUSED_ROWS
    kernel = next(k for k in rows if (k.op, k.stage, k.backend) == (job.op, name, backend))
    inputs, out = Workload(job.problem, torch.device("cuda", torch.cuda.current_device())).operands(
        0
    )
    job.checker(inputs, kernel).check(lambda guarded: kernel(*inputs, out=guarded))
    with torch.cuda.profiler.profile():
        kernel(*inputs, out=out)
        torch.cuda.synchronize()


if __name__ == "__main__":
    main(*sys.argv[1:])

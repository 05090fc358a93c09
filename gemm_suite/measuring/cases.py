"""The benchmarks of a run: each contender on each problem."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gemm_suite.analysis.runs import Key
from gemm_suite.references.cutlass import CutlassGemm
from gemm_suite.references.nvcc import Build
from gemm_suite.registry.contenders import Kernel, kernels
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES, Problem


@dataclass(frozen=True)
class Case:
    problem: Problem
    kernel: Kernel

    @property
    def key(self) -> Key:
        p, kernel = self.problem, self.kernel
        layout = "nt" if p.b_transposed else "nn"
        shape = (p.m, p.n, p.k)
        return Key(kernel.op, DTYPE_NAMES[p.dtype], shape, layout, kernel.stage, kernel.backend)

    def builds(self, device: Device) -> Iterator[Build]:
        """The nvcc builds that it needs."""
        for gemm in self.kernel.candidates:
            if isinstance(gemm, CutlassGemm) and not gemm.why_not_on(self.problem, device):
                yield gemm.build(self.problem, device)


def cases(problems: Iterable[Problem]) -> list[Case]:
    """Problem by problem, so that only one problem's tensors exist at a time."""
    contenders = kernels()
    return [
        Case(problem, kernel)
        for problem in problems
        for kernel in contenders
        if problem.dtype in kernel.candidates[0].dtypes
    ]

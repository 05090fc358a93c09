"""`.cu` files as kernels. Planning and compiling a call need no GPU."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gemm_suite.triton_kernels.core.launch import Binding, Tensors, current_device, raw_stream
from gemm_suite.triton_kernels.core.plan import ChooseConfig, Kernel, Plan
from gemm_suite.triton_kernels.core.plan.needs import Needs
from gemm_suite.triton_kernels.core.plan.plan import Scheduler
from gemm_suite.triton_kernels.core.plan.schedules import data_parallel
from gemm_suite.triton_kernels.core.problem import Device, ceil_div

from .arguments import Argument
from .driver import Function, load_functions
from .nvrtc import Binary, compile_source
from .sources import CUDA_SRC, CUDA_TYPES, Source


class Module(NamedTuple):
    """A file under one set of compile-time choices."""

    path: Path
    defines: tuple[tuple[str, object], ...]
    device: Device

    def compile(self) -> Binary:
        return compile_source(Source.read(self.path), self.device.arch, dict(self.defines))


@functools.cache
def load(module: Module, device_index: int) -> list[Function]:
    """The index is in the key because two like GPUs still have a context each."""
    return load_functions(module.compile(), module.device)


@dataclass(frozen=True)
class CudaCall:
    module: Module
    arguments: Sequence[Argument]
    blocks: int
    cluster: int
    pdl: bool
    entry: int = 0
    """Which of the file's kernels."""
    threads: int = 0
    """In place of `blocks`: at least so many, in whatever blocks the kernel has."""

    def compile(self) -> Binary:
        return self.module.compile()

    def bind(self) -> Binding:
        function = load(self.module, current_device())[self.entry]
        blocks = ceil_div(self.threads, function.threads) or self.blocks
        return function.bind(blocks, self.arguments, self.cluster, self.pdl)

    def run(self, tensors: Tensors) -> None:
        setters, start = self.bind()
        for name, set_address in setters:
            set_address(tensors[name].data_ptr())
        start(raw_stream(current_device()))


def call(plan: Plan, *arguments: Argument, **changes: object) -> CudaCall:
    """The plan's constants become macros, such as CONFIG_BM."""
    problem = plan.problem
    operands = {"IN": problem.a, "IN_B": problem.b, "OUT": problem.c}
    operands["BIAS"] = problem.epilogue.bias or problem.c
    types = {name: CUDA_TYPES[x.dtype] for name, x in operands.items()}
    defines = tuple(
        (f"CONFIG_{name}", x) for name, x in (plan.constants() | types | changes).items()
    )
    module = Module(plan.kernel.source, defines, plan.device)
    return CudaCall(
        module, arguments, plan.blocks, plan.config.cluster, plan.config.dependent_launch
    )


def cuda_kernel(
    path: str,
    needs: Needs,
    choose_config: ChooseConfig,
    calls: Callable[[Plan], Sequence[CudaCall]],
    schedule: Scheduler = data_parallel,
) -> Kernel:
    """A lesson's name leaves out its number, which may change as stages are added."""
    source = CUDA_SRC / f"{path}.cu"
    name = source.stem if source.parent.name == "library" else source.stem.partition("_")[2]
    return Kernel(name, source, needs, choose_config, calls, schedule)

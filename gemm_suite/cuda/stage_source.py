"""A stage's `.cu` file under one set of compile-time choices."""

import functools
from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.common.config import Config
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.problem import Problem

from .driver import Function, load_functions
from .nvrtc import Binary, compile_source
from .sources import CUDA_TYPES, Source


@dataclass(frozen=True)
class StageSource:
    path: str
    config: Config
    form: Problem

    def compile(self, device: Device) -> Binary:
        """The choices become the macros that config.cuh reads."""
        types = {"IN": CUDA_TYPES[self.form.dtype], "OUT": CUDA_TYPES[self.form.out_dtype]}
        values = self.config.constants() | self.form.constants() | types
        defines = {f"CONFIG_{name}": value for name, value in values.items()}
        return compile_source(Source.read(self.path), device.arch, defines)


@functools.cache
def load(source: StageSource, device: Device, ordinal: torch.device) -> list[Function]:
    """`ordinal` is in the key because two like GPUs still have a context each."""
    return load_functions(source.compile(device), device)

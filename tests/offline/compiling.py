"""Compiling either twin for a GPU that isn't there."""

import re
import subprocess
import tempfile
from dataclasses import dataclass

import torch
import triton
from triton.backends.compiler import GPUTarget

from gemm_suite.cuda.gemm import CudaGemm
from gemm_suite.cuda.transpose import CudaTranspose
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.stage import Fusion

H100 = Device(90, sm_count=132, shared_bytes=227 * 1024)
DEVICES = [
    Device(75, sm_count=40, shared_bytes=64 * 1024),
    Device(80, sm_count=108, shared_bytes=163 * 1024),
    Device(86, sm_count=84, shared_bytes=99 * 1024),
    Device(89, sm_count=128, shared_bytes=99 * 1024),
    H100,
    Device(100, sm_count=148, shared_bytes=227 * 1024),
    Device(120, sm_count=170, shared_bytes=99 * 1024),
]


@dataclass(frozen=True)
class Compiled:
    ptx: str
    cubin: bytes
    shared_bytes: int

    def uses(self, instruction):
        code = re.sub(r"[ \t]+", " ", re.sub(r"//.*", "", self.ptx))
        pattern = re.escape(instruction).replace(r"\*", r"[\w.:]*")
        return re.search(rf"(?<![\w.]){pattern}", code) is not None

    def dump(self, option):
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(self.cubin)
            file.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, option, file.name]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def stack_bytes(self):
        """Spilled registers, and arrays that did not fit in registers, live on the stack."""
        return sum(map(int, re.findall(r"STACK:(\d+)", self.dump("--dump-resource-usage"))))


@dataclass(frozen=True)
class StandInDriver:
    device: Device

    def get_current_device(self):
        return self.device

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.device.capability, 32)


def empty(rows, cols, dtype):
    return torch.empty(rows, cols, dtype=dtype, device="meta")


def compile_cuda(source, device):
    binary = source.compile(device)
    return Compiled(binary.ptx, binary.cubin, binary.dynamic_shared_bytes)


def compile_triton(launches, device):
    """The PTX of all, and the rest of the one that multiplies."""
    triton.runtime.driver.set_active(StandInDriver(device))
    try:
        kernels = [launch.compile() for launch in launches]
    finally:
        triton.runtime.driver.set_active(None)
    ptx = "".join(kernel.asm["ptx"] for kernel in kernels)
    main = next((kernel for kernel in kernels if kernel.name.startswith("gemm_")), kernels[0])
    return Compiled(ptx, main.asm["cubin"], main.metadata.shared)


def compile_for(gemm, problem, device):
    if isinstance(gemm, CudaGemm):
        return compile_cuda(gemm.source(problem, device), device)
    m, n, k, dtype = problem.m, problem.n, problem.k, problem.dtype
    b = empty(n, k, dtype).T if problem.b_transposed else empty(k, n, dtype)
    a = empty(k, m, dtype).T if problem.a_transposed else empty(m, k, dtype)
    bias = empty(1, n, dtype) if problem.has_bias else None
    kept = empty(m, n, dtype) if problem.keeps_preactivation else None
    out, fusion = empty(m, n, problem.out_dtype), Fusion(bias, problem.activation, kept)
    return compile_triton(gemm.launches(gemm.call(a, b, out, device, fusion)), device)


def compile_transpose(transpose, dtype, device):
    if isinstance(transpose, CudaTranspose):
        return compile_cuda(transpose.source(dtype, device), device)
    return compile_triton(
        [transpose.plan(empty(4096, 4096, dtype), empty(4096, 4096, dtype), device)], device
    )

"""Compiling either twin for a GPU that isn't there."""

from dataclasses import dataclass, replace

import triton
from triton.backends.compiler import GPUTarget

from gemm_suite.cuda.kernel import CudaCall
from gemm_suite.triton_kernels.core.launch import KernelCall
from gemm_suite.triton_kernels.core.plan import Plan
from gemm_suite.triton_kernels.core.problem import Device

from .binary import Compiled


@dataclass(frozen=True)
class _StandInDriver:
    device: Device

    def get_current_device(self) -> Device:
        return self.device

    def get_current_stream(self, device: Device) -> int:
        return 0

    def get_current_target(self) -> object:
        return GPUTarget("cuda", self.device.capability, 32)


def compile_plan(plan: Plan, runs_on: Device | None = None) -> Compiled:
    """`runs_on` is a newer GPU than the plan's."""
    triton.runtime.driver.set_active(_StandInDriver(runs_on or plan.device))
    try:
        kernels = [_compile(call) for call in plan.calls()]
    finally:
        triton.runtime.driver.set_active(None)
    main = next((kernel for kernel in kernels if kernel.name.startswith("gemm_")), kernels[0])
    return replace(main, ptx="".join(dict.fromkeys(kernel.ptx for kernel in kernels)))


def _compile(call: KernelCall) -> Compiled:
    code = call.compile()
    if isinstance(call, CudaCall):
        return Compiled(
            list(code.kernels)[call.entry], code.ptx, code.cubin, code.dynamic_shared_bytes
        )
    return Compiled(code.name, code.asm["ptx"], code.asm["cubin"], code.metadata.shared)

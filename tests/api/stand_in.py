"""A back end whose kernels are torch on the CPU, so that all above them is tested without a GPU.

It has the CUDA back end's routes, and like real kernels it sees its operands only by address.
"""

import contextlib
import ctypes
import dataclasses
import functools

import torch

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.registry.api import API as CUDA
from gemm_suite.triton_kernels.core import launch
from gemm_suite.triton_kernels.core.checks import arguments
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.launch import Binding
from gemm_suite.triton_kernels.core.select.library import Library
from tests.operands import ACTIVATIONS


def tensor_at(address, x):
    assert address % 16 == x.offset
    lines, length = x.stored_shape
    memory = (ctypes.c_char * (((lines - 1) * x.pitch + length) * x.dtype.itemsize)).from_address(
        address
    )
    return torch.frombuffer(memory, dtype=x.dtype).as_strided((x.rows, x.cols), x.strides)


@dataclasses.dataclass
class Call:
    function: object
    plan: object

    def bind(self):
        plan, addresses = self.plan, {}
        operands = plan.problem.operands

        def start(stream):
            self.function(plan, *(tensor_at(addresses[x.name], x) for x in operands))

        return Binding(
            [(x.name, functools.partial(addresses.__setitem__, x.name)) for x in operands], start
        )


def multiply(plan, a, b, out, *fused):
    assert plan.kernel.needs.accept(plan.problem, H100) == plan.problem
    epilogue = plan.problem.epilogue
    fused = dict(zip(epilogue.operands, fused, strict=True))
    acc = a.float() @ b.float() + fused.get("bias", 0)
    if epilogue.preactivation:
        fused["preactivation"].copy_(acc)
    out.copy_(ACTIVATIONS[epilogue.activation](acc))


def pad(plan, x, out):
    assert x.stride(1) == out.stride(1) == 1
    out.copy_(x)


def _on_the_cpu(kernel, function):
    return dataclasses.replace(kernel, calls=lambda plan: [Call(function, plan)])


_LIBRARY = Library(
    [route._replace(kernel=_on_the_cpu(route.kernel, multiply)) for route in CUDA.library.routes],
    _on_the_cpu(CUDA.library.pad, pad),
    _on_the_cpu(CUDA.library.transpose, lambda plan, x, out: out.copy_(x.T)),
    CUDA.library.derivatives,
)
API = Api(__name__, _LIBRARY)


def pretend_the_cpu_is_a_gpu(monkeypatch):
    monkeypatch.setattr(arguments, "_require_one_gpu", lambda tensors: None)
    monkeypatch.setattr(arguments, "describe_device", lambda device: H100)
    monkeypatch.setattr(launch, "primary_context", contextlib.nullcontext)
    monkeypatch.setattr(launch, "raw_stream", lambda index: 0)
    monkeypatch.setattr(launch, "current_device", lambda: None)

"""A back end whose kernels are torch on the CPU, so that all above them is tested without a GPU.

It has the CUDA back end's routes, and like real kernels it sees its operands only by address.
"""

import contextlib
import ctypes
import dataclasses
import functools

import torch

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.references.fp8 import quantized
from gemm_suite.registry.api import API as CUDA
from gemm_suite.triton_kernels.core import launch
from gemm_suite.triton_kernels.core.checks import arguments
from gemm_suite.triton_kernels.core.functions import autocast, patch, standalone
from gemm_suite.triton_kernels.core.functions.api import Api
from gemm_suite.triton_kernels.core.launch import Binding
from gemm_suite.triton_kernels.core.select.library import Library
from tests.operands import ACTIVATIONS, exact_grouped, exact_over_groups, exact_scaled


def tensor_at(address, x):
    assert address % 16 == x.offset
    elements = x.extent - x.pitch + x.stored_shape[1]
    memory = (ctypes.c_char * (elements * x.dtype.itemsize)).from_address(address)
    sizes, strides = zip(*x.batch_dims, *zip((x.rows, x.cols), x.strides, strict=True), strict=True)
    return torch.frombuffer(memory, dtype=x.dtype).as_strided(sizes, strides)


@dataclasses.dataclass
class Call:
    function: object
    plan: object
    operands: tuple

    def bind(self):
        addresses, operands = {}, [x for x in self.operands if x]

        def start(stream):
            tensors = (x and tensor_at(addresses[x.name], x) for x in self.operands)
            with torch.no_grad(), torch._C._DisableAutocast():
                self.function(self.plan, *tensors)

        return Binding(
            [(x.name, functools.partial(addresses.__setitem__, x.name)) for x in operands], start
        )


def multiply(plan, a, b, up_weight, out, bias, preactivation, up, residual, *others):
    assert plan.kernel.needs.accept(plan.problem, H100) == plan.problem
    assert len(plan.problem.c.batch_dims) <= 3
    scale_a, scale_b, offsets = others
    if offsets is not None:
        exact = (
            exact_over_groups(a.T, b, offsets[0])
            if out.ndim == 3
            else exact_grouped(a, b, offsets[0])
        )
        return out.copy_(exact)
    if scale_a is not None:
        return out.copy_(exact_scaled(a, b, scale_a, scale_b, plan.problem.scheme, bias))
    acc = a.float() @ b.float() + (0 if bias is None else bias.to(a.dtype))
    factor = up if up_weight is None else a.float() @ up_weight.float()
    for kept, value in ((preactivation, acc), (up, factor)):
        if kept is not None:
            kept.copy_(value)
    acc = ACTIVATIONS[plan.problem.epilogue.activation](acc) * (1 if factor is None else factor)
    return out.copy_(acc + (0 if residual is None else residual))


def of_a_product(problem):
    a, b, up_weight = (*problem.inputs, None)[:3]
    fused = problem.epilogue
    parts = fused.bias, fused.preactivation, fused.up, fused.residual, fused.scale_a, fused.scale_b
    return a, b, up_weight, problem.c, *parts, problem.groups and problem.groups.offsets


def differentiate(plan, grad, preactivation, up, out, of_up, of_bias):
    grad = grad.float()
    if name := plan.problem.epilogue.activation:
        if up is not None:
            of_up.copy_(grad * ACTIVATIONS[name](preactivation.float()))
            grad = grad * up
        grad = CUDA.library.activations[name].derivative(grad, preactivation.float())
        out.copy_(grad)
    if of_bias is not None:
        of_bias.copy_(grad.sum(0))


def of_a_gradient(problem):
    kept = problem.epilogue.preactivation, problem.epilogue.up
    return problem.a, *kept, problem.c, problem.of_up, problem.of_bias


def pad(plan, x, out):
    assert x.stride(1) == out.stride(1) == 1
    out.copy_(x)


def quantize(plan, x, out, scales):
    q, scale = quantized(x, plan.problem.block, out.dtype)
    out.copy_(q), scales.copy_(scale)


def _on_the_cpu(kernel, function, operands=lambda problem: problem.operands):
    return dataclasses.replace(
        kernel, calls=lambda plan: [Call(function, plan, operands(plan.problem))]
    )


_LIBRARY = Library(
    [x._replace(kernel=_on_the_cpu(x.kernel, multiply, of_a_product)) for x in CUDA.library.routes],
    _on_the_cpu(CUDA.library.pad, pad),
    _on_the_cpu(CUDA.library.transpose, lambda plan, x, out: out.copy_(x.T)),
    _on_the_cpu(CUDA.library.epilogue_gradient, differentiate, of_a_gradient),
    _on_the_cpu(CUDA.library.quantize, quantize, lambda x: (*x.operands, x.scales)),
    CUDA.library.activations,
)
API = Api(__name__, _LIBRARY)


def pretend_the_cpu_is_a_gpu(monkeypatch):
    real = arguments._require_one_gpu
    monkeypatch.setattr(
        arguments, "_require_one_gpu", lambda xs: all(x.is_cpu for x in xs) or real(xs)
    )
    monkeypatch.setattr(arguments, "describe_device", lambda device: H100)
    monkeypatch.setattr(launch, "primary_context", contextlib.nullcontext)
    monkeypatch.setattr(standalone, "primary_context", contextlib.nullcontext)
    monkeypatch.setattr(launch, "raw_stream", lambda index: 0)
    monkeypatch.setattr(launch, "current_device", lambda: None)
    monkeypatch.setattr(launch, "empty_strided", torch._C._dynamo.guards._empty_strided_cpu)
    monkeypatch.setattr(autocast, "is_on_gpu", lambda x: x.is_cpu)
    monkeypatch.setattr(
        autocast, "_from_torchs_cache", lambda x: x.to(torch.get_autocast_dtype("cuda"))
    )
    monkeypatch.setattr(patch, "_capability", lambda index: 90)

"""Loading and launching kernels. Callers hold `primary_context`, so the context is torch's."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from cuda.bindings import driver

from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.launch import Aim, Binding, raw_stream

from .errors import DriverError
from .nvrtc import Binary


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Call the driver, raise if it fails, and return its result if it has one."""
    status, *results = function(*arguments)
    if status:
        _, description = driver.cuGetErrorString(status)
        explanation = description.decode() if description else "unknown error"
        raise DriverError(f"{function.__name__} failed with {status.name}: {explanation}")
    return results[0] if results else None


class Function:
    """A kernel loaded on the current device. It stays loaded: a CUDA graph may still hold it."""

    def __init__(self, module: Any, name: str, threads: int, shared_bytes: int) -> None:
        self.threads, self.shared_bytes = threads, shared_bytes
        self.handle = call(driver.cuModuleGetFunction, module, name.encode())
        # More than 48 KB has to be asked for.
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call(driver.cuFuncSetAttribute, self.handle, limit, shared_bytes)


class Argument(NamedTuple):
    value: Any
    """A ctypes value or a tensor map."""
    pointers: Sequence[tuple[torch.Tensor, Aim]] = ()


@dataclass(frozen=True)
class Launch:
    function: Function
    blocks: int
    arguments: Sequence[Argument]
    cluster_size: int = 1
    dependent: bool = False

    def run(self) -> None:
        self.bind().start(raw_stream(torch.cuda.current_device()))

    def bind(self) -> Binding:
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = self.blocks, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = self.function.threads, 1, 1
        config.sharedMemBytes = self.function.shared_bytes
        attributes = [_cluster_attribute(self.cluster_size)] if self.cluster_size > 1 else []
        if self.dependent:
            attributes.append(_dependent_launch_attribute())
        config.attrs, config.numAttrs = attributes, len(attributes)
        handle, table = self.function.handle, _ArgumentTable(self.arguments)

        def start(stream: int) -> None:
            config.hStream = stream
            call(driver.cuLaunchKernelEx, config, handle, table.address, 0)

        return Binding([pair for argument in self.arguments for pair in argument.pointers], start)


class _ArgumentTable:
    """The array of addresses that the driver takes, and the values that it points to."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self._values = [argument.value for argument in arguments]
        self._addresses = (ctypes.c_void_p * len(arguments))(*map(_address, self._values))
        self.address = ctypes.addressof(self._addresses)


def load_functions(binary: Binary, device: Device) -> list[Function]:
    """The kernels of a binary that was compiled for `device`, which may be older than this GPU."""
    shared_bytes = binary.dynamic_shared_bytes
    if shared_bytes > device.shared_bytes:
        raise ValueError(
            f"{next(iter(binary.kernels))} needs {shared_bytes} bytes of shared memory, "
            f"and this GPU allows {device.shared_bytes}"
        )
    native = divmod(device.capability, 10) == torch.cuda.get_device_capability()
    module = call(driver.cuModuleLoadData, binary.cubin if native else binary.ptx.encode() + b"\0")
    return [
        Function(module, name, threads, shared_bytes if index == 0 else 0)
        for index, (name, threads) in enumerate(binary.kernels.items())
    ]


def _cluster_attribute(size: int) -> Any:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    dimensions = attribute.value.clusterDim
    dimensions.x, dimensions.y, dimensions.z = size, 1, 1
    return attribute


def _dependent_launch_attribute() -> Any:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    attribute.value.programmaticStreamSerializationAllowed = 1
    return attribute


def _address(argument: Any) -> int:
    if isinstance(argument, driver.CUtensorMap):
        return int(argument.getPtr())
    return ctypes.addressof(argument)

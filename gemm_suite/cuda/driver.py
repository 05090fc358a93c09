"""Loading and launching kernels. Callers hold `primary_context`, so the context is torch's."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from cuda.bindings import driver

from gemm_suite.triton_kernels.core.launch import Binding
from gemm_suite.triton_kernels.core.problem import Device

from .arguments import Argument, pack
from .errors import checked, failure
from .nvrtc import Binary


class Function:
    """A kernel loaded on the current device. It stays loaded: a CUDA graph may still hold it."""

    def __init__(self, module: Any, name: str, threads: int, shared_bytes: int) -> None:
        self.threads, self.shared_bytes = threads, shared_bytes
        self.handle = checked(driver.cuModuleGetFunction, module, name.encode())
        # More than 48 KB has to be asked for.
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        checked(driver.cuFuncSetAttribute, self.handle, limit, shared_bytes)

    def bind(
        self, blocks: int, arguments: Sequence[Argument], cluster: int = 1, pdl: bool = False
    ) -> Binding:
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = blocks, 1, 1
        config.blockDimX, config.blockDimY, config.blockDimZ = self.threads, 1, 1
        config.sharedMemBytes = self.shared_bytes
        attributes = [_cluster_attribute(cluster)] * (cluster > 1) + [_pdl_attribute()] * pdl
        config.attrs, config.numAttrs = attributes, len(attributes)
        handle, table = self.handle, _ArgumentTable(arguments)
        launch, current = driver.cuLaunchKernelEx, None

        def start(stream: int) -> None:
            nonlocal current
            if stream != current:
                config.hStream = current = stream
            if status := launch(config, handle, table.address, 0)[0]:
                raise failure(launch, status)

        return Binding(table.setters, start)


class _ArgumentTable:
    """The array of addresses that the driver takes, and the values that it points to."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.setters: list[tuple[str, Callable[[int], object]]] = []
        self._values = [pack(argument, self.setters) for argument in arguments]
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
    module = checked(
        driver.cuModuleLoadData, binary.cubin if native else binary.ptx.encode() + b"\0"
    )
    return [
        Function(module, name, threads, shared_bytes if index == 0 else 0)
        for index, (name, threads) in enumerate(binary.kernels.items())
    ]


@functools.cache
def _cluster_attribute(size: int) -> Any:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    dimensions = attribute.value.clusterDim
    dimensions.x, dimensions.y, dimensions.z = size, 1, 1
    return attribute


@functools.cache
def _pdl_attribute() -> Any:
    attribute = driver.CUlaunchAttribute()
    attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    attribute.value.programmaticStreamSerializationAllowed = 1
    return attribute


def _address(argument: Any) -> int:
    if isinstance(argument, driver.CUtensorMap):
        return int(argument.getPtr())
    return ctypes.addressof(argument)

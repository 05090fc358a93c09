"""Triton's own loader and launchers, on CPU tensors, over a libcuda that only records."""

import ctypes
import multiprocessing
import subprocess
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
import triton
from triton.backends.nvidia import driver

from gemm_suite.triton_kernels import runtime
from tests.api.stand_in import pretend_the_cpu_is_a_gpu

_IDLE = """cuCtxGetCurrent cuCtxGetDevice cuCtxGetLimit cuCtxSetCurrent cuCtxSetLimit cuDeviceGet
cuDeviceGetCount cuDevicePrimaryCtxRetain cuFuncSetAttribute cuFuncSetCacheConfig cuInit
cuPointerGetAttributes cuStreamIsCapturing"""


class Launched(NamedTuple):
    blocks: int
    cluster: int
    pdl: int
    first_address: int


def take_launches():
    library = ctypes.CDLL("libcuda.so.1")
    count = ctypes.c_int.in_dll(library, "launch_count")
    records = (ctypes.c_uint64 * 4 * count.value).in_dll(library, "launches")
    count.value = 0
    return [Launched(*record) for record in records]


def passed_by(launch, sizes):
    """What the driver gets: the launch, its block, and the bytes of its parameters."""
    library = ctypes.CDLL("libcuda.so.1")
    wanted = (ctypes.c_int * 128).in_dll(library, "parameter_bytes")
    wanted[: len(sizes)] = sizes
    launch()
    wanted[:] = [0] * 128
    parameters = (ctypes.c_char * 128 * 128).in_dll(library, "last_parameters")
    block = (ctypes.c_int * 2).in_dll(library, "last_block")
    return take_launches(), block[:], [x.raw[:n] for x, n in zip(parameters, sizes, strict=False)]


def unload_count():
    return ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "unload_count").value


def build(folder):
    command = ["gcc", "-shared", "-fPIC", f"-I{driver.include_dirs[0]}", "-Wl,-soname,libcuda.so.1"]
    command += [f"-Wl,--defsym={name}=succeed" for name in _IDLE.split()]
    source = Path(__file__).with_suffix(".c")
    subprocess.run([*command, source, "-o", folder / "libcuda.so.1"], check=True)


def activate():
    active = driver.CudaDriver()
    active.get_current_device, active.get_current_stream = lambda: 0, lambda device: 0
    active.get_device_capability = lambda device: (9, 0)
    triton.runtime.driver.set_active(active)
    runtime.current_device, runtime.raw_stream = lambda: 0, lambda device: 0
    pretend_the_cpu_is_a_gpu(pytest.MonkeyPatch())


@contextmanager
def process(folder):
    """Yields a function that calls another in a process with this driver."""
    build(folder)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, mp_context=spawn) as worker:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TRITON_LIBCUDA_PATH", str(folder))
            patch.setenv("LD_LIBRARY_PATH", str(folder), prepend=":")
            worker.submit(activate).result()
        yield lambda function, *arguments: worker.submit(function, *arguments).result()

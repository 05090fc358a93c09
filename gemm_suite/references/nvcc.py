"""Building CUTLASS sources into shared libraries with nvcc. Needs no GPU."""

import ctypes
import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from gemm_suite.cuda.cache import Entry
from gemm_suite.cuda.errors import CompileError, DriverError
from gemm_suite.cuda.sources import CUDA_SRC, Source, system_toolkit, toolkit_include_directory
from gemm_suite.triton_kernels.core.launch import Tensors
from gemm_suite.triton_kernels.core.problem import Device

_OPTIONS = (
    "-std=c++17",
    "-O3",
    # CUTLASS's assertions make ptxas serialize wgmma.
    "-DNDEBUG",
    "--expt-relaxed-constexpr",
    "--shared",
    # Every build defines the same C++ names, and one process loads many.
    "--compiler-options=-fPIC,-fvisibility=hidden,-fno-gnu-unique,-fno-strict-aliasing",
)
_BYTES_PER_JOB = 3 << 30


@dataclass(frozen=True)
class Build:
    stem: str
    """The source is `cuda_src/references/<stem>.cu`."""
    arch: str
    defines: tuple[tuple[str, object], ...]
    label: str

    @classmethod
    def of(cls, stem: str, device: Device, choices: Mapping[str, object], label: str) -> Self:
        if reason := why_cannot_build():
            raise ValueError(reason)
        defines = tuple((f"CONFIG_{name}", value) for name, value in choices.items())
        return cls(stem, device.arch, defines, label)

    def library(self) -> Path:
        """The shared library, built now unless it is cached."""
        build_all([self])
        path = self.entry().find()
        assert path is not None
        return path

    def _options(self) -> list[str]:
        target = f"-gencode=arch={self.arch.replace('sm_', 'compute_')},code={self.arch}"
        return [*_OPTIONS, target, *(f"-D{name}={value}" for name, value in self.defines)]

    def entry(self) -> Entry:
        source = Source.read(f"references/{self.stem}.cu")
        return Entry.keyed(
            self.stem,
            ".so",
            source=source.text,
            headers=source.headers,
            options=self._options(),
            compiler=nvcc_version(),
            cutlass=cutlass_version(),
            host=os.uname().machine,
        )

    def compile(self) -> None:
        entry = self.entry()
        with tempfile.TemporaryDirectory() as scratch:
            library = Path(scratch) / "gemm.so"
            command = [
                str(_nvcc()),
                *self._options(),
                f"-I{CUDA_SRC}",
                f"-I{_cutlass_include_directory()}",
                # NVIDIA's wheels keep libraries in lib/, where nvcc does not look.
                f"-L{toolkit_include_directory().parent / 'lib'}",
                str(CUDA_SRC / "references" / f"{self.stem}.cu"),
                f"--output-file={library}",
            ]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise CompileError(f"nvcc could not build {self.label}:\n{done.stderr}")
            entry.write(library.read_bytes())


class BuiltCall(NamedTuple):
    """A build's function. It takes one struct, and returns null or why it failed."""

    config: str
    build: Build
    function: str
    struct: Callable[..., ctypes.Structure]
    """From the stream, and the addresses under their operands' names."""
    partials: int = 0
    """The floats of its workspace, if it has one."""

    def run(self, tensors: Tensors) -> None:
        if self.partials:
            workspace = tensors["out"].new_empty(self.partials, dtype=torch.float32)
            tensors = {**tensors, "partials": workspace}
        addresses = {name: x.data_ptr() for name, x in tensors.items()}
        struct = self.struct(stream=torch.cuda.current_stream().cuda_stream, **addresses)
        if failure := _load(self.build, self.function)(ctypes.byref(struct)):
            raise DriverError(f"CUTLASS's {self.build.label} failed: {failure.decode()}")


@functools.cache
def _load(build: Build, name: str) -> Any:
    function = ctypes.CDLL(str(build.library()))[name]
    function.restype = ctypes.c_char_p
    return function


def _print_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def compile_jobs() -> int:
    """How many compilers this machine has the cores and the memory for."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_PER_JOB))


def build_all(builds: Iterable[Build], progress: Callable[[str], None] = _print_progress) -> None:
    """Build, in parallel, those that are not cached."""
    missing = [build for build in dict.fromkeys(builds) if build.entry().find() is None]
    if not missing:
        return
    jobs = min(len(missing), compile_jobs())
    progress(f"Building CUTLASS kernels: {len(missing)}, {jobs} at a time. They are then cached.")
    start = time.monotonic()
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {pool.submit(build.compile): build for build in missing}
        for count, future in enumerate(as_completed(futures), start=1):
            future.result()
            seconds = time.monotonic() - start
            progress(f"  [{count}/{len(missing)}] {seconds:4.0f} s  {futures[future].label}")
    finally:
        pool.shutdown(cancel_futures=True)


@functools.cache
def why_cannot_build() -> str | None:
    try:
        _cutlass_include_directory()
        _nvcc()
    except FileNotFoundError as error:
        return str(error)
    return None if shutil.which("g++") else "needs g++, which nvcc uses for host code"


@functools.cache
def nvcc_version() -> str:
    banner = subprocess.run([_nvcc(), "--version"], capture_output=True, text=True, check=True)
    return str(re.findall(r"\bV(\d+\.\d+\.\d+)", banner.stdout)[0])


@functools.cache
def cutlass_version() -> str:
    header = (_cutlass_include_directory() / "cutlass" / "version.h").read_text(encoding="utf-8")
    return ".".join(re.findall(r"#define CUTLASS_(?:MAJOR|MINOR|PATCH) (\d+)", header))


def _nvcc() -> Path:
    beside_headers = toolkit_include_directory().parent / "bin"
    for folders in (beside_headers, None, system_toolkit() / "bin"):
        if found := shutil.which("nvcc", path=folders):
            return Path(found)
    raise FileNotFoundError("needs nvcc, which the `bench` extra installs")


def _cutlass_include_directory() -> Path:
    # find_spec locates the package without importing it, which would be slow.
    spec = importlib.util.find_spec("cutlass_library")
    if spec is None or spec.origin is None:
        raise FileNotFoundError("needs the CUTLASS headers, which the `bench` extra installs")
    return Path(spec.origin).parent / "source" / "include"

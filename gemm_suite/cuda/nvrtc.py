"""Compiling CUDA C++ with NVRTC. Needs no GPU."""

import base64
import functools
import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cuda.bindings import nvrtc
from cuda.pathfinder import DynamicLibNotFoundError

from .cache import Entry
from .errors import CompileError
from .sources import Source, how_to_install, toolkit_include_directories

_OPTIONS = ("--std=c++20", "--ptxas-options=-v")
_TOOLKIT_HEADERS = (
    "cuda_fp16.h",
    "cuda_fp16.hpp",
    "cuda_bf16.h",
    "cuda_bf16.hpp",
    "crt/mma.h",
    "crt/mma.hpp",
)


@dataclass(frozen=True)
class Binary:
    """One compiled file. Its launch needs are read from it, so the host never restates them."""

    cubin: bytes
    ptx: str
    log: str

    @property
    def kernels(self) -> dict[str, int]:
        """Each kernel's name and block size, in the order of the source."""
        found = dict(re.findall(r"\.entry (\w+)\([^{]*?\.maxntid (\d+)", self.ptx))
        if not found or len(found) != self.ptx.count(".entry "):
            raise CompileError("the source must have a kernel, and each __launch_bounds__")
        return {name: int(threads) for name, threads in found.items()}

    @property
    def dynamic_shared_bytes(self) -> int:
        """What the source declared with DECLARE_SHARED_MEMORY. It is the first kernel's."""
        declared = re.search(r"\bdynamic_shared_bytes = (\d+)", self.ptx)
        return int(declared[1]) if declared else 0

    def to_bytes(self) -> bytes:
        return json.dumps([base64.b64encode(self.cubin).decode(), self.ptx, self.log]).encode()

    @classmethod
    def from_bytes(cls, payload: bytes) -> Self:
        cubin, ptx, log = json.loads(payload)
        return cls(base64.b64decode(cubin), ptx, log)


def compile_source(source: Source, arch: str, defines: Mapping[str, object]) -> Binary:
    """Compile for a target such as `sm_90a`, or fetch the result from the disk cache."""
    options = [f"--gpu-architecture={arch}", *_OPTIONS]
    options += [f"-D{name}={value}" for name, value in sorted(defines.items())]
    entry = Entry.keyed(
        Path(source.name).stem,
        ".nvrtc",
        source=source.text,
        headers=source.headers,
        toolkit_headers=_toolkit_headers_digest(),
        options=options,
        compiler=nvrtc_version(),
    )
    if payload := entry.read():
        return Binary.from_bytes(payload)
    options += [f"--include-path={folder}" for folder in toolkit_include_directories()]
    binary = _compile(source, options)
    entry.write(binary.to_bytes())
    return binary


@functools.cache
def nvrtc_version() -> str:
    """The full version. nvrtcVersion omits the patch level, but PTX opens with it."""
    try:
        ptx = _compile(Source("empty.cu", "", {}), ["--gpu-architecture=sm_80"]).ptx
    except DynamicLibNotFoundError as error:
        raise FileNotFoundError(f"NVRTC was not found: {how_to_install()}") from error
    return str(re.findall(r"\bV(\d+\.\d+\.\d+)", ptx)[0])


@functools.cache
def _toolkit_headers_digest() -> str:
    candidates = ([f / name for f in toolkit_include_directories()] for name in _TOOLKIT_HEADERS)
    texts = (next((p.read_bytes() for p in paths if p.exists()), b"") for paths in candidates)
    return hashlib.sha256(b"".join(texts)).hexdigest()


def _compile(source: Source, options: Sequence[str]) -> Binary:
    (program,) = _call(
        nvrtc.nvrtcCreateProgram,
        source.text.encode(),
        source.name.encode(),
        len(source.headers),
        [text.encode() for text in source.headers.values()],
        [name.encode() for name in source.headers],
    )
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        log = _text(_fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog))
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(f"NVRTC could not compile {source.name} ({status.name}):\n{log}")
        return Binary(
            cubin=_fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN),
            ptx=_text(_fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)),
            log=log,
        )
    finally:
        _call(nvrtc.nvrtcDestroyProgram, program)


def _fetch(program: object, get_size: Callable[..., Any], get: Callable[..., Any]) -> bytes:
    (size,) = _call(get_size, program)
    buffer = bytearray(size)
    _call(get, program, buffer)
    return bytes(buffer)


def _text(c_string: bytes) -> str:
    return c_string.rstrip(b"\0").decode(errors="replace")


def _call(function: Callable[..., Any], *arguments: object) -> list[Any]:
    status, *results = function(*arguments)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(f"{function.__name__} failed with {status.name}")
    return list(results)

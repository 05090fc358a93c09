"""Finding device code: ours in `cuda_src`, and the CUDA toolkit's headers."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from cuda.pathfinder import find_nvidia_header_directory

CUDA_SRC = Path(__file__).parent.parent / "cuda_src"
CUDA_TYPES = {torch.bfloat16: "__nv_bfloat16", torch.float16: "__half", torch.float32: "float"}

_QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A translation unit in memory, so that the cache key and the compiler see the same text."""

    name: str
    text: str
    headers: Mapping[str, str]

    @classmethod
    def read(cls, file: str | Path, root: Path = CUDA_SRC) -> Self:
        """The file and all it includes with quotes, from `root` or from `root/include`."""
        text = (root / file).read_text(encoding="utf-8")
        headers: dict[str, str] = {}
        pending = _QUOTED_INCLUDE.findall(text)
        while pending:
            name = pending.pop()
            path = root / name if (root / name).exists() else root / "include" / name
            # A missing header is left for the compiler, which reports the line.
            if name not in headers and path.exists():
                headers[name] = path.read_text(encoding="utf-8")
                pending += _QUOTED_INCLUDE.findall(headers[name])
        return cls(Path(file).name, text, headers)


@functools.cache
def toolkit_include_directory() -> Path:
    directory = find_nvidia_header_directory("cudart")
    if directory is None:
        raise FileNotFoundError(
            "the CUDA headers were not found: install `cuda-toolkit[cudart]` or set CUDA_HOME"
        )
    return Path(directory)


def system_toolkit() -> Path:
    return Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


@functools.cache
def toolkit_include_directories() -> tuple[Path, ...]:
    """WMMA's header is in a wheel that torch doesn't bring. A system toolkit can stand in."""
    directory = toolkit_include_directory()
    if (directory / "crt" / "mma.h").exists():
        return (directory,)
    return directory, system_toolkit() / "include"

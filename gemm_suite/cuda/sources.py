"""Finding device code: ours in `cuda_src`, and the CUDA toolkit's headers."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
import triton
from cuda.pathfinder import find_nvidia_header_directory

CUDA_SRC = Path(__file__).parent.parent / "cuda_src"
CUDA_TYPES = {torch.bfloat16: "__nv_bfloat16", torch.float16: "__half", torch.float32: "float"}
CUDA_TYPES |= {torch.float8_e4m3fn: "E4m3", torch.float8_e5m2: "E5m2"}

_QUOTED_INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """A translation unit in memory, so that the cache key and the compiler see the same text."""

    name: str
    text: str
    headers: Mapping[str, str]

    @classmethod
    def read(cls, file: str | Path, root: Path = CUDA_SRC) -> Self:
        """The file and all it includes with quotes, from beside it, `root` or `root/include`."""
        text = (root / file).read_text(encoding="utf-8-sig")
        folders = (root / file).parent, root, root / "include"
        headers: dict[str, str] = {}
        pending = _QUOTED_INCLUDE.findall(text)
        while pending:
            name = pending.pop()
            path = next((x / name for x in folders if (x / name).exists()), None)
            # A missing header is left for the compiler, which reports the line.
            if name not in headers and path:
                headers[name] = path.read_text(encoding="utf-8-sig")
                pending += _QUOTED_INCLUDE.findall(headers[name])
        return cls(Path(file).name, text, headers)


def how_to_install() -> str:
    """All that the CUDA back end needs, in the release that goes with this torch."""
    release = torch.version.cuda or "13"
    bindings, toolkit = f"cuda-bindings=={release.split('.')[0]}.*", "cuda-toolkit[cudart,nvrtc]"
    return f"run `pip install '{bindings}' '{toolkit}=={release}.*'`"


@functools.cache
def toolkit_include_directory() -> Path:
    directory = find_nvidia_header_directory("cudart")
    if directory is None:
        raise FileNotFoundError(f"the CUDA headers were not found: {how_to_install()}")
    return Path(directory)


def system_toolkit() -> Path:
    return Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def toolkit_include_directories() -> tuple[Path, ...]:
    """WMMA's crt/mma.h is in a wheel that torch doesn't bring, but Triton ships it too."""
    return toolkit_include_directory(), Path(triton.__file__).parent / "backends/nvidia/include"

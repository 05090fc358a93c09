"""A user's kernel: `FILE.cu:STAGE` or `FILE.py:FUNCTION`."""

import functools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, Self

from gemm_suite import triton_kernels
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.functions.standalone import Standalone
from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.core.plan.needs import DATA_MOVEMENT

from .subjects import find_stage, stage_name

_LANGUAGES = {".cu": "cuda", ".py": "triton"}
_FORMS = "give FILE.py:FUNCTION or FILE.cu:STAGE"


class Origin(NamedTuple):
    """The lesson that a kernel is a copy of. A plain function stands in for `matmul`."""

    stage: str = "matmul"
    is_transpose: bool = False


@dataclass(frozen=True)
class UserKernel:
    path: Path
    name: str
    """The function or the stage."""
    is_transpose: bool = False
    """Of a stage, since a product's and a transpose's can have the same name."""

    @classmethod
    def parse(cls, text: str, transpose: bool = False) -> Self:
        """Runs nothing of the user's."""
        file, _, name = text.strip().rpartition(":")
        path, name = Path(file.rstrip(": ")).expanduser().absolute(), name.strip()
        if path.suffix.lower() not in _LANGUAGES or not name:
            raise ValueError(f"{text!r} is not a kernel: {_FORMS}")
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        if path.suffix.lower() == ".py":
            if not name.isidentifier():
                raise ValueError(f"{name!r} is not a function's name")
            return cls(path, name)
        name = stage_name(name, transpose)
        if not find_stage(name, transpose):
            raise ValueError(
                f"{name} chooses among kernels: name the stage that {path.name} copies"
            )
        return cls(path, name, transpose)

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"

    @property
    def language(self) -> str:
        """The back end whose lessons it is compared with."""
        return _LANGUAGES[self.path.suffix.lower()]

    @property
    def row(self) -> str:
        """In a benchmark's id, whose parts are joined by hyphens."""
        return re.sub(r"\W", "_", self.path.stem) + f".{self.name}"

    def load(self) -> Kernel | Callable[..., object]:
        """Imports a Python file, once. A copy of a lesson gives a `Kernel`."""
        if self.language == "cuda":
            stages = TRANSPOSES if self.is_transpose else GEMM_STAGES
            return replace(stages[self.name].cuda, source=self.path)
        found = getattr(_imported(self.path), self.name, None)
        found = found.kernel if isinstance(found, Standalone) else found
        if hasattr(found, "warmup"):
            raise TypeError(f"{self.name} is a Triton kernel: name the function that launches it")
        if not (isinstance(found, Kernel) or callable(found)):
            raise TypeError(f"{self.path.name} has no function {self.name}")
        return found

    def origin(self) -> Origin:
        kernel = self.load()
        if not isinstance(kernel, Kernel):
            return Origin()
        is_transpose = kernel.needs == DATA_MOVEMENT
        stages = TRANSPOSES if is_transpose else GEMM_STAGES
        if kernel.name in stages:
            return Origin(kernel.name, is_transpose)
        alike = (name for name, stage in stages.items() if stage.triton.needs == kernel.needs)
        return Origin(next(alike, "matmul"), is_transpose)


@functools.cache
def _imported(path: Path) -> ModuleType:
    """As if it lay among the lessons, so that a copy's relative imports work."""
    module = ModuleType(f"{triton_kernels.__name__}.user_kernel")
    module.__file__, module.__package__ = str(path), module.__name__
    lessons = (Path(triton_kernels.__file__).with_name(x) for x in ("gemm", "transpose"))
    module.__path__ = [str(folder) for folder in (path.parent, *lessons)]
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    # Not through the bytecode cache, which misses an edit within a second that keeps the size.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module

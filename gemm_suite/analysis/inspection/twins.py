"""What each twin of a stage takes from an SM, and the instructions that it is made of."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from gemm_suite.triton_kernels.core.plan import Kernel

from ..lessons import dialect_of
from ..naming import BACKEND_NAMES, TWINS, USER
from ..sources import lines_of_code
from .architectures import Architecture
from .binary import Compiled
from .blame import blame
from .compiling import compile_plan
from .device_code import lines_with_helpers
from .footprint import Footprint, footprint_of
from .subjects import Subject, find_subject
from .user_kernel import UserKernel

MATRIX_OPCODES = ("FFMA", "HMMA", "HGMMA", "QMMA", "QGMMA", "UTCHMMA")
GLOBAL_OPCODES = ("LDG", "LDGSTS", "UTMALDG", "STG", "UTMASTG")
SHARED_OPCODES = ("LDS", "LDSM", "STS", "STSM", "LDTM", "STTM")
_MOST_BLOCKS = 2**31 - 1


@dataclass(frozen=True)
class Twin(Footprint):
    compiled: Compiled
    config: str
    lines: int
    """Of its own file."""
    lines_with_helpers: int
    dialect: str
    """Empty for CUDA."""

    def heading(self, backend: str) -> str:
        return BACKEND_NAMES[backend] + f" ({self.dialect})" * bool(self.dialect)

    def instructions(self, families: tuple[str, ...]) -> dict[str, int]:
        counts = self.compiled.opcodes
        return {
            opcode: counts[opcode]
            for family in families
            for opcode in sorted(counts)
            if opcode.partition(".")[0] == family
        }


@dataclass(frozen=True)
class Inspection:
    name: str
    subject: Subject
    twins: Mapping[str, Twin | str]
    """By back end. A string says why that twin cannot be compiled for this."""


def inspect_stage(
    name: str,
    architecture: Architecture,
    *,
    transpose: bool = False,
    dtype: torch.dtype | None = None,
    shape: tuple[int, ...] | None = None,
) -> Inspection:
    subject = find_subject(name, architecture.device, transpose, dtype, shape)
    return Inspection(name, subject, {x: _twin(subject, x, architecture) for x in TWINS})


def inspect_user_kernel(
    kernel: UserKernel,
    architecture: Architecture,
    dtype: torch.dtype | None,
    shape_for: Callable[[bool], tuple[int, ...]],
) -> Inspection:
    """Beside its origin. `shape_for` is told whether that is a transpose. A plain function has no
    twin of its own.
    """
    with _blaming(kernel):
        loaded, (stage, is_transpose) = kernel.load(), kernel.origin()
    shape = shape_for(is_transpose)
    subject = find_subject(stage, architecture.device, is_transpose, dtype, shape)
    twins = {}
    if isinstance(loaded, Kernel):
        with _blaming(kernel):
            twins[USER] = _twin(subject, loaded, architecture)
    twins[kernel.language] = _twin(subject, kernel.language, architecture)
    return Inspection(stage, subject, twins)


@contextmanager
def _blaming(kernel: UserKernel) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # their code can raise anything
        raise ValueError(blame(error, kernel.path)) from error


def _twin(subject: Subject, which: str | Kernel, architecture: Architecture) -> Twin | str:
    try:
        plan = subject.plan(which, architecture.device)
        if plan.blocks > _MOST_BLOCKS:
            return f"needs {plan.blocks} blocks for this shape, and CUDA allows {_MOST_BLOCKS}"
        compiled = compile_plan(plan)
    except ValueError as refusal:
        return str(refusal)
    dialect = "" if plan.kernel.source.suffix.lower() == ".cu" else dialect_of(plan.kernel)
    footprint = vars(footprint_of(compiled, architecture))
    config = str(plan.config) if subject.stage else f"{plan.kernel.name}: {plan.config}"
    return Twin(
        **footprint,
        compiled=compiled,
        config=config,
        lines=lines_of_code(plan.kernel.source),
        lines_with_helpers=lines_with_helpers(plan),
        dialect=dialect,
    )

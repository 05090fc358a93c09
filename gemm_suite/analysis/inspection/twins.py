"""What each twin of a stage takes from an SM, and the instructions that it is made of."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from ..naming import TWINS
from ..sources import lines_of_code
from .architectures import Architecture
from .binary import Compiled
from .compiling import compile_plan
from .footprint import Footprint, footprint_of
from .subjects import Subject, find_subject

MATRIX_OPCODES = ("FFMA", "HMMA", "HGMMA", "QMMA", "QGMMA", "UTCHMMA")
GLOBAL_OPCODES = ("LDG", "LDGSTS", "UTMALDG", "STG", "UTMASTG")
SHARED_OPCODES = ("LDS", "LDSM", "STS", "STSM", "LDTM", "STTM")


@dataclass(frozen=True)
class Twin(Footprint):
    compiled: Compiled
    config: str
    lines: int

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
    twins: dict[str, Twin | str] = {}
    for backend in TWINS:
        try:
            plan = subject.plan(backend, architecture.device)
            compiled = compile_plan(plan)
        except ValueError as refusal:
            twins[backend] = str(refusal)
        else:
            lines = lines_of_code(plan.kernel.source)
            footprint = vars(footprint_of(compiled, architecture))
            config = str(plan.config) if subject.stage else f"{plan.kernel.name}: {plan.config}"
            twins[backend] = Twin(**footprint, compiled=compiled, config=config, lines=lines)
    return Inspection(name, subject, twins)

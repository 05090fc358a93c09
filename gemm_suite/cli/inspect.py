"""`gemm-suite inspect`."""

import enum
import functools
import re
from typing import Annotated

import typer

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES, Architecture
from gemm_suite.analysis.inspection.comparison import Comparison
from gemm_suite.analysis.inspection.subjects import Subject, stage_name
from gemm_suite.analysis.inspection.twins import (
    GLOBAL_OPCODES,
    MATRIX_OPCODES,
    SHARED_OPCODES,
    Inspection,
    Twin,
    inspect_stage,
    inspect_user_kernel,
)
from gemm_suite.analysis.inspection.user_kernel import UserKernel
from gemm_suite.analysis.naming import BACKEND_NAMES, USER
from gemm_suite.analysis.recorded import recorded_counters, recorded_run

from .arguments import (
    DtypeOption,
    KernelOption,
    StageArgument,
    TransposeOption,
    chosen_dtype,
    parse_sizes,
    stage_or_kernel,
)
from .side_by_side import print_comparison, provenance
from .terminal import fail, print_side_by_side, warn

_ARCHITECTURE_NAMES = ", ".join(f"sm_{capability}" for capability in ARCHITECTURES)


class Listing(enum.StrEnum):
    PTX = "ptx"
    SASS = "sass"


def inspect(
    stage: StageArgument = None,
    second: Annotated[
        str | None,
        typer.Argument(help="Another stage, to show how it differs and why it is faster."),
    ] = None,
    kernel: KernelOption = None,
    arch: Annotated[str, typer.Option(help=f"One of {_ARCHITECTURE_NAMES}.")] = "sm_90",
    dtype: DtypeOption = None,
    shape: Annotated[
        str | None,
        typer.Option(help="MxNxK, or one number for a cube. By default 4096, or SECOND's own."),
    ] = None,
    transpose: TransposeOption = False,
    show: Annotated[
        Listing | None,
        typer.Option(case_sensitive=False, help="Print both twins' code in place of the table."),
    ] = None,
) -> None:
    """Show a stage's registers and instructions, or set two side by side. Needs no GPU."""
    try:
        architecture, chosen = _architecture(arch), stage_or_kernel(stage, kernel, transpose)
        if second is not None:
            if show or isinstance(chosen, UserKernel):
                raise ValueError("--show and your own kernel take no second stage")
            if (names := (chosen, stage_name(second, transpose)))[0] == names[1]:
                raise ValueError(f"give two different stages, not {chosen} twice")
            sizes = None if shape is None else parse_sizes(shape, transpose)
            device, element = architecture.device, chosen_dtype(dtype)
            print_comparison(Comparison.of(names, device, transpose, element, sizes))
            return
        sizes_text = "4096" if shape is None else shape
        inspection = inspection_of(chosen, architecture, dtype, sizes_text, transpose)
    except ValueError as error:
        fail(str(error))
    if isinstance(chosen, UserKernel) and USER not in inspection.twins:
        fail(f"{chosen.name} is no copy of a lesson, so it compiles only as it runs: try `profile`")
    twins = usable_twins(inspection)
    if show is None:
        _print_table(inspection, twins, architecture)
    else:
        for name, twin in twins.items():
            code = twin.compiled.ptx if show is Listing.PTX else twin.compiled.sass
            typer.echo(f"// ==== {BACKEND_NAMES[name]} ====\n{code}")


def inspection_of(
    chosen: str | UserKernel,
    architecture: Architecture,
    dtype: str | None,
    shape: str,
    transpose: bool,
) -> Inspection:
    element, shape_for = chosen_dtype(dtype), functools.partial(parse_sizes, shape)
    if isinstance(chosen, UserKernel):
        return inspect_user_kernel(chosen, architecture, element, shape_for)
    sizes = shape_for(transpose)
    return inspect_stage(chosen, architecture, transpose=transpose, dtype=element, shape=sizes)


def usable_twins(inspection: Inspection) -> dict[str, Twin]:
    """By back end. It says why any other is left out."""
    twins = {}
    for backend, twin in inspection.twins.items():
        if isinstance(twin, Twin):
            twins[backend] = twin
        elif backend == USER:
            fail(f"your kernel {twin}")
        else:
            warn(f"{BACKEND_NAMES[backend]}'s {inspection.name} {twin}")
    if not twins:
        fail("neither twin can be compiled for this")
    return twins


def _architecture(text: str) -> Architecture:
    named = re.fullmatch("(?:sm_?)?([0-9]{2,3})a?", text.lower().replace(".", ""))
    if not named or int(named[1]) not in ARCHITECTURES:
        raise ValueError(f"{text!r} is not an architecture: give one of {_ARCHITECTURE_NAMES}")
    return ARCHITECTURES[int(named[1])]


def _print_table(
    inspection: Inspection, twins: dict[str, Twin], architecture: Architecture
) -> None:
    typer.echo(f"{inspection.name} on {architecture.device.arch}: {inspection.subject.title}")
    print_side_by_side({twin.heading(name): _cells(twin) for name, twin in twins.items()})
    typer.echo("Instructions are counted as they stand in the SASS, not as often as they run.")
    stage = inspection.subject.stage
    if stage and stage.triton_note and "triton" in inspection.twins:
        typer.echo(f"Triton: {stage.triton_note}")
    if architecture.device.capability == recorded_run().gpu.capability:
        _print_counters(inspection.subject, twins)


def _print_counters(subject: Subject, twins: dict[str, Twin]) -> None:
    found = {name: recorded_counters().get(subject.key(name).id) for name in twins}
    if columns := {twins[name].heading(name): x.shown() for name, x in found.items() if x}:
        print_side_by_side(columns)
        typer.echo(provenance())


def _cells(twin: Twin) -> dict[str, str]:
    def counted(families: tuple[str, ...]) -> str:
        counts = twin.instructions(families)
        return "\n".join(f"{opcode} ×{count}" for opcode, count in counts.items()) or "none"

    return {
        "config": twin.config,
        "lines of code": str(twin.lines),
        "with helpers": str(twin.lines_with_helpers),
        "threads": str(twin.compiled.threads),
        "registers": str(twin.registers),
        "spilled bytes": str(twin.stack_bytes),
        "shared bytes": str(twin.shared_bytes),
        "blocks per SM": str(twin.blocks_per_sm),
        "limited by": ", ".join(twin.limited_by),
        "multiplies": counted(MATRIX_OPCODES),
        "global copies": counted(GLOBAL_OPCODES),
        "on-chip copies": counted(SHARED_OPCODES),
    }

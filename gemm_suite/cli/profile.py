"""`gemm-suite profile`."""

import itertools
from collections.abc import Sequence

import torch
import typer

from gemm_suite.analysis.counters import FIGURES, Counters
from gemm_suite.analysis.inspection.architectures import architecture_of
from gemm_suite.analysis.inspection.subjects import find_stage
from gemm_suite.analysis.inspection.twins import Twin, inspect_stage
from gemm_suite.analysis.naming import BACKEND_NAMES
from gemm_suite.measuring.profiling import target
from gemm_suite.measuring.profiling.ncu import ProfileError, find_ncu, run_ncu
from gemm_suite.triton_kernels.core.problem import describe_device

from .arguments import (
    DtypeOption,
    ShapeOption,
    StageArgument,
    TransposeOption,
    chosen_dtype,
    parse_sizes,
)
from .inspect import usable_twins
from .terminal import fail, print_side_by_side, with_progress

_TOP_STALLS = 3


def profile(
    stage: StageArgument,
    dtype: DtypeOption = None,
    shape: ShapeOption = "4096",
    transpose: TransposeOption = False,
) -> None:
    """Compare the counters of a stage's twins. Needs a GPU and ncu."""
    try:
        find_stage(stage, transpose)
        element, sizes = chosen_dtype(dtype), parse_sizes(shape, transpose)
        find_ncu()
    except (ProfileError, ValueError) as error:
        fail(str(error))
    if not torch.cuda.is_available():
        fail("profiling needs a CUDA GPU, and none was found. `gemm-suite inspect` needs none.")

    architecture = architecture_of(describe_device(torch.device("cuda", 0)))
    try:
        inspection = inspect_stage(
            stage, architecture, transpose=transpose, dtype=element, shape=sizes
        )
    except ValueError as error:
        fail(str(error))
    twins, columns = usable_twins(inspection), {}
    for backend in with_progress(list(twins), "Checking and profiling"):
        try:
            launches = run_ncu(target.command(backend, inspection.subject))
            columns[BACKEND_NAMES[backend]] = _cells(twins[backend], launches)
        except ProfileError as error:
            fail(str(error))
    typer.echo(f"{stage} on the {torch.cuda.get_device_name(0)}: {inspection.subject.title}")
    print_side_by_side(columns)
    typer.echo("One launch on an empty cache. For times, use the benchmark.")


def _cells(twin: Twin, launches: Sequence[Counters]) -> dict[str, str]:
    main = next((launch for launch in launches if launch.kernel == twin.compiled.name), None)
    if main is None:
        seen = ", ".join(launch.kernel for launch in launches)
        raise ProfileError(f"ncu did not see {twin.compiled.name}, only {seen}")
    stalls = itertools.islice(main.stalls().items(), _TOP_STALLS)
    others = (f"{x.kernel}, {_figure(x, 'time, µs')} µs" for x in launches if x is not main)
    return {
        "config": twin.config,
        **{name: _figure(main, name) for name in FIGURES},
        "top stalls": "\n".join(f"{reason} {share:.0%}" for reason, share in stalls),
        "other launches": "\n".join(others) or "none",
    }


def _figure(launch: Counters, name: str) -> str:
    value = launch.figure(name)
    return "n/a" if value is None else f"{value:.{1 if value >= 10 else 2}f}"

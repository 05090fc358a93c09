"""`gemm-suite models`."""

import itertools
from collections.abc import Collection
from typing import Annotated

import torch
import triton
import typer

from gemm_suite.analysis.naming import BACKEND_NAMES
from gemm_suite.measuring.check import WrongResult
from gemm_suite.measuring.models.compare import prepare, seconds_by_kind, time_in_turns
from gemm_suite.measuring.models.steps import JOBS
from gemm_suite.references.cublas import widen_workspace

from .terminal import fail, warn

_MODES = "eager", "compiled"
_ROW = "{:<24}{:<9}{:<7}{:>8}{:>7}{:>8}{:>9}{:>8}"


def models(
    jobs: Annotated[
        list[str] | None, typer.Argument(help=f"Some of {', '.join(JOBS)}. By default, all.")
    ] = None,
    mode: Annotated[str | None, typer.Option(help="eager or compiled. By default, both.")] = None,
    layers: Annotated[
        int | None, typer.Option(min=1, max=32, help="By default, 12 of GPT-2 and 4 of Llama.")
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Also split the GPU's time by kind of kernel.")
    ] = False,
) -> None:
    """Time whole models on torch's layers, and after `patch`. Needs a GPU."""
    work = itertools.product(
        _chosen(jobs, JOBS, "job"), _chosen([mode] if mode else None, _MODES, "mode")
    )
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 0):
        fail("the models need a CUDA GPU with bf16, sm_80 or later, and none was found.")
    widen_workspace()

    typer.echo(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}"
    )
    typer.echo(_ROW.format("job", "mode", "layers", "ms", "ratio", "host ms", "peak GiB", "error"))
    faults = [_report(job, how, layers, profile) for job, how in work]
    typer.echo(
        "ratio: torch's time over this one's, so above 1 is faster. error: relative, to torch."
    )
    if any(faults):
        fail(f"not timed: {', '.join(filter(None, faults))}")


def _chosen(typed: list[str] | None, known: Collection[str], what: str) -> list[str]:
    names = [name.strip().lower().replace("_", "-") for name in typed or known]
    if unknown := [name for name in names if name not in known]:
        fail(f"there is no {what} {unknown[0]!r}. There are: {', '.join(known)}")
    return list(dict.fromkeys(names))


def _report(job: str, mode: str, layers: int | None, profile: bool) -> str | None:
    """Returns the job's name if it failed."""
    try:
        entrants = prepare(JOBS[job], mode == "compiled", layers)
        figures = time_in_turns(entrants)
    except (WrongResult, torch.OutOfMemoryError) as error:
        hint = "" if isinstance(error, WrongResult) else ". Try fewer --layers"
        warn(f"{job}, {mode}: {str(error).partition('. ')[0]}{hint}.")
        return f"{job} {mode}"
    for name, x in figures.items():
        times = f"{x.seconds * 1e3:.3f}", f"{x.ratio:.3f}", f"{x.host_seconds * 1e3:.2f}"
        cells = job, mode, BACKEND_NAMES.get(name, name), *times, f"{x.peak_bytes / 2**30:.2f}"
        typer.echo(_ROW.format(*cells, f"{x.error:.1e}" if name != "torch" else ""))
        if profile:
            kinds = seconds_by_kind(entrants[name].step).items()
            typer.echo("    GPU ms: " + ", ".join(f"{kind} {t * 1e3:.2f}" for kind, t in kinds))
    return None

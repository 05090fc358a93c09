"""`gemm-suite report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.analysis.inspection.compile_times import EVERY_STAGE, compile_times
from gemm_suite.analysis.inspection.twins import inspect_stage
from gemm_suite.analysis.report.charts.catalog import draw_charts
from gemm_suite.analysis.report.folder import write_report
from gemm_suite.analysis.report.inputs import (
    SavedRun,
    SavedSweep,
    all_sweeps,
    latest_runs,
    named_runs,
    named_sweeps,
)
from gemm_suite.analysis.report.languages import Compiled
from gemm_suite.analysis.report.page import PAGE, report_files
from gemm_suite.analysis.runs import UnreadableRun

from .terminal import fail, warn, with_progress

_RESULTS = Path("results")


def report(
    runs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RUN",
            help="Saved runs or sweeps, or folders of them. By default, the latest in results/.",
        ),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", file_okay=False, writable=True, help="The folder to write to."),
    ] = Path("report"),
    kernels: Annotated[
        bool,
        typer.Option(help="Add each stage's lines, compile time and registers, by compiling it."),
    ] = True,
) -> None:
    """Write Markdown pages, a CSV file and charts from saved runs. Needs no GPU."""
    saved_runs, sweeps = _load(runs)
    for saved in (*saved_runs, *sweeps):
        if not saved.is_current:
            warn(f"{saved.file} was made with other kernel sources than the current ones.")
    for each in sweeps:
        if line := each.sweep.cut_line:
            warn(f"{each.file} breaks off in line {line}, which is left out.")
    charts = draw_charts(saved_runs)
    files = report_files(saved_runs, charts, _compiled(saved_runs) if kernels else {}, sweeps)
    try:
        write_report(out, files)
    except OSError as error:
        fail(str(error))
    images = sum(name.endswith(".png") for name in files)
    counts = f"Runs: {len(saved_runs)}. Sweeps: {len(sweeps)}. Charts: {images}."
    typer.echo(f"Wrote {out / PAGE}. {counts}")


def _load(paths: Sequence[Path] | None) -> tuple[list[SavedRun], list[SavedSweep]]:
    if paths:
        try:
            return named_runs(paths), named_sweeps(paths)
        except UnreadableRun as error:
            fail(str(error))
    (saved_runs, faults), (sweeps, more_faults) = latest_runs(_RESULTS), all_sweeps(_RESULTS)
    for fault in (*faults, *more_faults):
        warn(f"Passed over: {fault}")
    if not (saved_runs or sweeps):
        fail(f"no saved run in {_RESULTS.absolute()}. Name one, or run `gemm-suite bench`.")
    return saved_runs, sweeps


def _compiled(runs: Sequence[SavedRun]) -> dict[int, Compiled]:
    found = {}
    for capability in sorted({saved.run.gpu.capability for saved in runs}):
        if architecture := ARCHITECTURES.get(capability):
            arch = architecture.device.arch
            stages = with_progress(EVERY_STAGE, f"Compiling every stage for {arch}")
            inspections = [inspect_stage(x, architecture, transpose=flag) for x, flag in stages]
            warn("Timing the compilers, unless that was done before...")
            found[capability] = Compiled(inspections, compile_times(capability))
        else:
            warn(f"The page has no table of kernels for sm_{capability}, whose limits are unknown.")
    return found

"""`gemm-suite sweep`."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch
import typer

from gemm_suite.analysis.inspection.architectures import H100, Architecture, architecture_of
from gemm_suite.analysis.naming import duration
from gemm_suite.analysis.sweep import findings
from gemm_suite.analysis.sweep.depth import deeper_and_slower
from gemm_suite.analysis.sweep.prediction import is_calibrated
from gemm_suite.analysis.sweep.saved import SUFFIX, Conditions
from gemm_suite.analysis.sweep.space import BACKENDS, Point, points, problem_of
from gemm_suite.measuring.isolation import CannotStart
from gemm_suite.triton_kernels.core.problem import describe_device
from gemm_suite.triton_kernels.core.select.prices import slug
from gemm_suite.tuning.explorer import Explorer
from gemm_suite.tuning.journal import Journal, open_journal, present_conditions
from gemm_suite.tuning.tasks import GPU

from .arguments import ShapeOption, parse_shape
from .terminal import fail, print_table, warn, with_progress

_INTERRUPTED = 130


def sweep(
    shape: ShapeOption = "4096",
    best: Annotated[
        str, typer.Option(metavar="N|all", help="How many configs of each kernel to time.")
    ] = "20",
    backend: Annotated[
        list[str] | None,
        typer.Option(metavar="|".join(BACKENDS), help="Only this back end. It can be repeated."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help=f"The {SUFFIX} file. By default, one in results/."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only rank and compile. Without a GPU, for an H100.")
    ] = False,
) -> None:
    """Time the configs that the cost model ranks best. Run it again to resume."""
    has_gpu = torch.cuda.is_available()
    try:
        sizes, count, backends = parse_shape(shape), _count(best), _backends(backend or BACKENDS)
        if out and out.suffix != SUFFIX:
            fail(f"{out} must end in {SUFFIX}, by which `gemm-suite report` knows a sweep")
        if not (has_gpu or dry_run):
            fail("a sweep needs a CUDA GPU, and none was found. --dry-run needs none.")
        architecture = architecture_of(describe_device(GPU) if has_gpu else H100)
        configs = [
            x for each in backends for x in points(each, problem_of(sizes), architecture.device)
        ]
        if dry_run:
            journal = Journal(io.BytesIO(), {})
            explorer = Explorer(sizes, architecture, journal, count)
            _prepare(explorer, configs)
            _print_first_choices(explorer, sizes, architecture)
        else:
            conditions = present_conditions(sizes)
            path = out or _default_path(conditions)
            with open_journal(path, conditions) as journal:
                _measure(Explorer(sizes, architecture, journal, count), configs, path)
            _print_findings(journal.outcomes, conditions)
    except CannotStart as error:
        fail(f"a process of the sweep could not start: {error}")
    except (OSError, ValueError) as error:
        fail(str(error))
    failures = list(findings.failures(journal.outcomes))
    for line in (*findings.drop_reasons(journal.outcomes), *failures):
        typer.echo(line)
    raise typer.Exit(1 if failures else 0)


def _count(text: str) -> int | None:
    if (text := text.strip().lower()) == "all":
        return None
    if not (text.isdecimal() and int(text)):
        raise ValueError(f"--best takes a positive number or `all`, got {text!r}")
    return int(text)


def _backends(names: Sequence[str]) -> list[str]:
    if unknown := [name for name in names if name.lower() not in BACKENDS]:
        raise ValueError(f"{unknown[0]!r} is not a back end: give one of {', '.join(BACKENDS)}")
    return list(dict.fromkeys(map(str.lower, names)))


def _default_path(conditions: Conditions) -> Path:
    name = f"sweep_{'x'.join(map(str, conditions.shape))}_{conditions.kernel_sources[:8]}{SUFFIX}"
    return Path("results", slug(conditions.gpu.name), name)


def _prepare(explorer: Explorer, configs: Sequence[Point]) -> None:
    explorer.rank(configs)
    total, pending = len(configs), len(explorer.pending())
    warn(f"Configs: {total}. Possible: {len(explorer.predictions)}. Chosen, not done: {pending}.")
    for _ in with_progress(explorer.compile(), "Compiling", pending):
        pass


def _measure(explorer: Explorer, configs: Sequence[Point], path: Path) -> None:
    warn(f"Saving to {path}")
    try:
        _prepare(explorer, configs)
        for _ in with_progress(explorer.time(), "Checking and timing", len(explorer.pending())):
            pass
    except KeyboardInterrupt:
        warn("Interrupted. The same command resumes.")
        raise typer.Exit(_INTERRUPTED) from None


def _print_first_choices(
    explorer: Explorer, shape: tuple[int, int, int], architecture: Architecture
) -> None:
    def row(kernel: str, point: Point) -> list[str]:
        is_fitted, seconds = is_calibrated(point, architecture), explorer.predictions[point]
        predicted = duration(seconds) if is_fitted else "not fitted"
        return [findings.kernel_name(kernel), str(point), predicted]

    first = {point.kernel: point for point in reversed(explorer.pending())}
    typer.echo(f"{findings.swept_problem(shape)} on {architecture.device.arch}. Nothing was timed.")
    print_table(["kernel", "first choice", "predicted"], (row(x, first[x]) for x in sorted(first)))


def _print_findings(outcomes: findings.Outcomes, conditions: Conditions) -> None:
    typer.echo(f"{findings.swept_problem(conditions.shape)} on the {conditions.gpu.name}")
    print_table(findings.FASTEST_HEADER, findings.fastest_rows(outcomes))
    print_table(findings.ACCURACY_HEADER, findings.accuracy_rows(outcomes))
    for paragraph in deeper_and_slower(outcomes):
        typer.echo(paragraph)

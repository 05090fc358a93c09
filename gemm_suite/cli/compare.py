"""`gemm-suite compare`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gemm_suite.analysis.changes import Change, changes, differing_conditions
from gemm_suite.analysis.naming import duration
from gemm_suite.analysis.runs import Run, UnreadableRun, load_run
from gemm_suite.analysis.store import find_run

from .terminal import fail, warn

_RUN = "A saved run's file, or in results/ its number, its label or `published`."


def compare(
    old: Annotated[str, typer.Argument(help=_RUN)],
    new: Annotated[str, typer.Argument(help="The same.")],
    threshold: Annotated[
        str, typer.Option(metavar="PERCENT", help="Fail if a benchmark is so much slower.")
    ] = "5",
) -> None:
    """List what got slower or faster between two saved runs, worst first. Needs no GPU."""
    try:
        limit = _percent(threshold)
        before, now = (load_run(find_run(Path("results"), name)) for name in (old, new))
    except (LookupError, UnreadableRun, ValueError) as error:
        fail(str(error))
    for difference in differing_conditions(before, now):
        warn(f"Warning: {difference}.")
    found = changes(before, now)
    lost = {key: why for key, why in now.untimed.items() if key in before.timings}
    if not (found or lost):
        fail(f"{old} and {new} have no timed benchmark in common")

    for key, untimed in sorted(lost.items(), key=lambda row: row[1].outcome):
        typer.echo(f"{untimed.outcome.upper()} now: {key.id}: {untimed.why}")
    _print_changes([change for change in found if not change.is_noise])
    _print_counts(found, before, now)
    slower = sum(change.slowdown > limit / 100 and not change.is_noise for change in found)
    failed = sum(untimed.outcome == "failed" for untimed in lost.values())
    if slower or failed:
        fail(f"slower by more than {limit:g}%: {slower}. Failing now: {failed}.")


def _percent(text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not percent >= 0:
        raise ValueError(f"--threshold takes a percentage such as 5 or 2.5%, got {text!r}")
    return percent


def _print_changes(beyond_noise: Sequence[Change]) -> None:
    row = "{:>8}{:>7}{:>10}{:>10}  {}".format
    if beyond_noise:
        typer.echo(row("time", "noise", "old", "new", "benchmark"))
    for change in beyond_noise:
        times = duration(change.before.seconds), duration(change.now.seconds)
        typer.echo(row(f"{change.slowdown:+.1%}", f"{change.noise:.1%}", *times, change.key.id))


def _print_counts(found: Sequence[Change], old: Run, new: Run) -> None:
    real = [change.slowdown for change in found if not change.is_noise]
    counts = {
        "Slower": sum(slowdown > 0 for slowdown in real),
        "Faster": sum(slowdown < 0 for slowdown in real),
        "Within the noise": len(found) - len(real),
        "Only in the old run": len(old.timings.keys() - set(new.keys)),
        "Only in the new": len(new.timings.keys() - old.timings.keys()),
    }
    typer.echo(" ".join(f"{name}: {count}." for name, count in counts.items()))

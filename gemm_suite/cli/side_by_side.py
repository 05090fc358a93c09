"""`gemm-suite inspect A B`."""

import typer
from rich.console import Console
from rich.syntax import Syntax

from gemm_suite.analysis.inspection.comparison import Comparison
from gemm_suite.analysis.inspection.comparison_tables import config_table, results_table
from gemm_suite.analysis.inspection.source_diff import opening, source_diff
from gemm_suite.analysis.naming import TWINS
from gemm_suite.analysis.recorded import recorded_run
from gemm_suite.analysis.sources import kernel_sources_digest

from .terminal import fail, print_table


def print_comparison(comparison: Comparison) -> None:
    """The figures come last, so that they stay on the screen."""
    subjects, sources = (comparison.before, comparison.after), {}
    for twin in TWINS:
        for subject in subjects:
            try:
                sources[twin, subject] = subject.plan(twin, comparison.device).kernel.source
            except ValueError as refusal:
                fail(f"{subject.name} {refusal}")
    for twin in TWINS:
        _print_diff("\n".join(source_diff(*(sources[twin, x] for x in subjects))))
    typer.echo(f"==== {comparison.before.name} → {comparison.after.name} ====")
    typer.echo(opening(sources["cuda", comparison.after]))

    if (configs := config_table(comparison)).rows:
        print_table(*configs)
    else:
        typer.echo("\nThe config is the same.")
    if (results := results_table(comparison)).rows:
        print_table(*results)
        typer.echo(provenance())
    else:
        typer.echo("These two have no recorded speeds for this problem.")


def provenance() -> str:
    run = recorded_run()
    sources = "" if run.kernel_sources == kernel_sources_digest() else ", with other kernel sources"
    return f"RECORDED on an {run.gpu.name} on {run.date}{sources}."


def _print_diff(diff: str) -> None:
    if (console := Console()).is_terminal:
        console.print(Syntax(diff, "diff", theme="ansi_dark", word_wrap=True), "")
    else:
        typer.echo(diff + "\n")

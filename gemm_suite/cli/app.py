"""The commands, put together."""

from typing import Annotated

import typer

from gemm_suite import __version__

from .arguments import STAGES_HELP
from .bench import PASSES_ON, bench
from .compare import compare
from .inspect import inspect
from .models import models
from .profile import profile
from .report import report
from .sweep import sweep
from .tune import tune

app = typer.Typer(
    help="Times the kernels, and explains their numbers.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gemm-suite {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command(context_settings=PASSES_ON)(bench)
app.command()(compare)
app.command()(report)
app.command(epilog=STAGES_HELP)(inspect)
app.command(epilog=STAGES_HELP)(profile)
app.command()(sweep)
app.command()(tune)
app.command()(models)

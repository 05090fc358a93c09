"""The commands, put together."""

import typer

from .bench import PASSES_ON, bench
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
app.command(context_settings=PASSES_ON)(bench)
app.command()(report)
app.command()(inspect)
app.command()(profile)
app.command()(sweep)
app.command()(tune)
app.command()(models)

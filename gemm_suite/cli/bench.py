"""`gemm-suite bench`."""

import argparse
import os
from pathlib import Path

import pytest
import typer

from gemm_suite.measuring import options

PASSES_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
_ABOUT = """Check and time the kernels, and save the run in ./results. It takes the options of
`pytest --benchmark-only`: those below, -k to select by name, and pytest-benchmark's, such as
--benchmark-compare, --benchmark-save=LABEL and --benchmark-storage=FOLDER."""
# The folder may be another project's, whose settings and plugins are not meant for this.
_ISOLATED = (
    *("-c", os.devnull, "--noconftest", f"--confcutdir={Path(options.__file__).parent}"),
    *("--disable-plugin-autoload", "-p", "no:cacheprovider"),
    *("-p", "benchmark", "-p", "gemm_suite.measuring.plugin"),
)


def bench(context: typer.Context) -> None:
    """Check and time the kernels, as `pytest --benchmark-only` does in a checkout."""
    if {"-h", "--help"} & set(context.args):
        parser = argparse.ArgumentParser(context.command_path, "%(prog)s [OPTIONS]", _ABOUT)
        options.add_options(parser.add_argument)
        typer.echo(parser.format_help())
        return
    arguments = [*_ISOLATED, "--rootdir=.", "--benchmark-only", *context.args]
    raise typer.Exit(pytest.main(arguments, plugins=[_OnlyOptions()]))


class _OnlyOptions:
    """pytest would take a stray word for a path, and run the whole default benchmark."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if words := config.option.file_or_dir:
            raise pytest.UsageError(
                f"{words[0]!r} follows no option: use --shape for a shape, or -k for a name"
            )

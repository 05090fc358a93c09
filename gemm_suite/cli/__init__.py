"""The `gemm-suite` command."""

import sys


def main() -> None:
    try:
        from .app import app

        app(prog_name="gemm-suite")
    except ModuleNotFoundError as error:
        sys.exit(f"This command needs {error.name}. Install gemm-suite with its `bench` extra.")

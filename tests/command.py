"""Running pytest on the project."""

import os
import subprocess
import sys
import tempfile

import pytest

from gemm_suite.tuning.isolation import process_context
from tests.files import ROOT


def run_pytest(*arguments, **environment):
    """In a process of its own, which is spared importing torch."""
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    with tempfile.NamedTemporaryFile("w+", encoding="utf-8") as output:
        command = ["-p", "no:cacheprovider", *map(str, arguments)]
        process = process_context().Process(
            target=_pytest, args=(command, inherited | environment, output.name)
        )
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, output.read())


def _pytest(arguments, environment, output):
    os.chdir(ROOT)
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    sys.exit(int(pytest.main(arguments)))

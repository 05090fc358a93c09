"""Running pytest on the project, and `gemm-suite` outside it."""

import os
import subprocess
import sys
import tempfile

import pytest

from gemm_suite.cli import main
from gemm_suite.measuring.isolation import process_context
from tests.files import ROOT


def outside_pytest(**changes):
    """This process's environment, without the test runner's variables."""
    return {name: value for name, value in os.environ.items() if "PYTEST" not in name} | changes


def run_pytest(*arguments, **environment):
    return _run(pytest.console_main, ROOT, ["-p", "no:cacheprovider", *arguments], environment)


def run_bench(folder, *arguments, **environment):
    return _run(main, folder, ["bench", *arguments], environment)


def _run(program, folder, arguments, environment):
    """In a process of its own, which is spared importing torch."""
    with tempfile.NamedTemporaryFile("w+", encoding="utf-8") as output:
        command, environment = list(map(str, arguments)), outside_pytest(**environment)
        process = process_context().Process(
            target=_become, args=(program, folder, command, environment, output.name)
        )
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, output.read())


def _become(program, folder, arguments, environment, output):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    sys.argv[1:] = arguments
    sys.exit(int(program()))

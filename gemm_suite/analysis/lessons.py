"""What the registry knows about a benchmark's row: its lesson, its place and its dialect."""

import functools
import math
from collections.abc import Iterable
from pathlib import Path

from gemm_suite.registry.contenders import ABLATIONS
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.plan import Kernel

from .naming import by_problem
from .runs import Key, Run

GLUON, PLAIN = "Gluon", "plain"


def lesson_of(key: Key) -> str | None:
    """The stage that the row times, or is a variant of."""
    stages = () if key.stage in ABLATIONS else TRANSPOSES if key.op == "transpose" else GEMM_STAGES
    return next((x for x in stages if f"{key.stage}_".startswith(f"{x}_")), None)


def in_reading_order(keys: Iterable[Key]) -> list[Key]:
    """Problems by their first lesson, with transposes last, and each one's rows by their lesson."""
    order = {False: list(GEMM_STAGES), True: list(TRANSPOSES)}

    def place(key: Key) -> float:
        if name := lesson_of(key):
            return order[key.op == "transpose"].index(name)
        return math.inf

    problems = sorted(by_problem(keys), key=lambda x: (x[0].op == "transpose", min(map(place, x))))
    return [
        key
        for rows in problems
        for key in sorted(rows, key=lambda x: -1 if x.stage.startswith("separate_") else place(x))
    ]


def dialect_of(kernel: Kernel) -> str:
    """Of a Triton kernel."""
    return _dialect_in(kernel.source)


def dialect(run: Run, key: Key) -> str:
    """Empty unless the row is known to be one of our Triton kernels."""
    if key.backend != "triton":
        return ""
    timing = run.timings.get(key)
    if timing and timing.note.startswith(GLUON):  # the first release's `fitted_tiles` was
        return GLUON
    if name := lesson_of(key):
        return dialect_of((TRANSPOSES if key.op == "transpose" else GEMM_STAGES)[name].triton)
    chosen = timing.config.partition(":")[0] if timing else ""
    if key.stage.startswith("separate_") and chosen in GEMM_STAGES:
        return dialect_of(GEMM_STAGES[chosen].triton)
    return library_dialect("fitted_tiles" if key.stage in ABLATIONS else chosen)


def library_dialect(name: str) -> str:
    """Empty if Triton's library has no such kernel."""
    library = APIS["triton"].library
    kernels = library.quantize, *(route.kernel for route in library.routes)
    return next((dialect_of(kernel) for kernel in kernels if kernel.name == name), "")


@functools.cache
def _dialect_in(source: Path) -> str:
    return GLUON if b"@gluon.jit" in source.read_bytes() else PLAIN

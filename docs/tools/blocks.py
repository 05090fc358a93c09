"""The generated block of each stage: the lines that matter, its config, and what was measured."""

import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.analysis.inspection.comparison import Comparison
from gemm_suite.analysis.inspection.comparison_tables import config_table, results_table
from gemm_suite.analysis.inspection.subjects import Subject, find_subject
from gemm_suite.analysis.lessons import GLUON, dialect_of
from gemm_suite.analysis.naming import TWINS
from gemm_suite.analysis.report.markdown import table
from gemm_suite.registry.steps import STEPS, TRANSPOSE_STEPS
from gemm_suite.triton_kernels.core.plan import Kernel

ROOT = Path(__file__).parents[2]
PAGES = ROOT / "docs/ladder"

Lines = tuple[str, int] | tuple[str, int, str]
"""Text that only their first has, how many they are, and their file if it is not the stage's."""


def lesson(name: str, cuda: Lines, triton: Lines, transpose: bool = False, **assumed: int) -> None:
    """`assumed` are the fields of CUDA's config that the page's arithmetic rests on."""
    step = (TRANSPOSE_STEPS if transpose else STEPS).get(name)
    comparison = Comparison.of((step.after, name), H100, transpose) if step else None
    subject = comparison.after if comparison else find_subject(name, H100, transpose)
    _require(subject, assumed)
    excerpts = (
        _excerpt(subject.plan(twin, H100).kernel, lines)
        for twin, lines in zip(TWINS, (cuda, triton), strict=True)
    )
    print()
    print(*excerpts, *(_results(comparison) if comparison else ()), sep="\n\n", end="\n\n")


def _require(subject: Subject, assumed: dict[str, int]) -> None:
    config = subject.plan("cuda", H100).config
    if not assumed.items() <= vars(config).items():
        raise ValueError(f"the text on {subject.name} assumes {assumed}, but it has {config}")


def _excerpt(kernel: Kernel, wanted: Lines) -> str:
    marker, count, *other = wanted
    path = ROOT / other[0] if other else kernel.source.resolve()
    lines = path.read_text("utf-8").splitlines()
    if len(found := [i for i, line in enumerate(lines) if marker in line]) != 1:
        raise ValueError(f"{path.name} has {len(found)} lines with {marker!r}")
    first = found[0]
    code = textwrap.dedent("\n".join(x for x in lines[first : first + count] if x[:1] != "#"))
    is_cuda = kernel.source.suffix == ".cu"
    language = "CUDA" if is_cuda else GLUON if dialect_of(kernel) == GLUON else "Plain Triton"
    source = _link(kernel.source.resolve(), "" if other else f"#L{first + 1}")
    source += f", with {_link(path, f'#L{first + 1}')}" * bool(other)
    return f"{language}, {source}:\n\n```{'cpp' if is_cuda else 'python'}\n{code}\n```"


def _link(path: Path, anchor: str) -> str:
    return f"[{path.name}]({os.path.relpath(path, PAGES)}{anchor})"


def _results(comparison: Comparison) -> Iterator[str]:
    changes = [
        f"- {'Both' if twin == 'both' else twin}: {what} ({why})."
        for twin, what, why in config_table(comparison).rows
    ]
    yield "\n".join(["The config changes:", *changes]) if changes else "The config stays the same."
    yield table(*results_table(comparison))

"""The report's Markdown page, and the files beside it."""

from collections.abc import Iterator, Mapping, Sequence

import triton

from ..inspection.twins import Inspection
from ..naming import twin_notes
from . import sweeps, tables
from .charts.catalog import Chart, missing_charts
from .inputs import SavedRun, SavedSweep
from .markdown import bullets, escape, folded
from .spreadsheet import as_csv

PAGE, SPREADSHEET = "report.md", "results.csv"

_METHOD = """\
Each kernel is first compared with an fp64 result, and gets no time if it fails. A time is the
median GPU time per launch in a CUDA graph, on normal random inputs that rotate through twice the
L2. It includes all of a call's work on the GPU, and none on the host. Consecutive launches may
overlap their prologues. Samples are short bursts with a rest between them, except in the rows
marked sustained, which run at the power cap. The suite never changes the GPU's clocks.

A **ratio** is the reference's time over the kernel's, so above 1 is faster. It is the median over
pairs of samples in shuffled order. The reference is cuBLAS, or torch's own kernel for FP8 and for
groups, or a plain copy for a transpose and for quantizing. An
**error** is relative, to fp64. A **mean** is geometric, and a **loss** is a ratio below 1."""

_KERNELS = f"""\
Compiled from the current sources, with Triton {triton.__version__}, at 4096³, or 4096² for a
transpose, in each stage's first dtype.
Lines are those of the stage's own file, without comments and the helpers that stages share."""


def report_files(
    runs: Sequence[SavedRun],
    charts: Sequence[Chart],
    inspections: Mapping[str, Sequence[Inspection]],
    saved_sweeps: Sequence[SavedSweep],
) -> dict[str, bytes]:
    """By file name. `inspections` are by architecture."""
    blocks = [
        "# gemm-suite results",
        f"Written by `gemm-suite report`. [{SPREADSHEET}]({SPREADSHEET}) has every benchmark.",
        *(_runs(runs, charts) if runs else ("## Method", _unwrapped(_METHOD))),
        *sweeps.section(saved_sweeps),
        *_kernels(inspections),
    ]
    page = "\n\n".join(blocks) + "\n"
    images = {chart.file: chart.png for chart in charts} | sweeps.images(saved_sweeps)
    return {PAGE: page.encode(), SPREADSHEET: as_csv(runs).encode(), **images}


def _runs(runs: Sequence[SavedRun], charts: Sequence[Chart]) -> Iterator[str]:
    if others := [f"run {saved.number}" for saved in runs if not saved.is_current]:
        yield f"**Made with other kernel sources than the current ones: {', '.join(others)}.**"
    yield from ("## Environment", tables.environment(runs))
    if caveats := [f"{saved}: {line}" for saved in runs for line in saved.run.caveats]:
        yield bullets(caveats)
    yield from ("## Method", _unwrapped(_METHOD))
    yield "## Charts"
    for chart in charts:
        yield f"![{escape(chart.title)}]({chart.file})"
    if missing := missing_charts(charts):
        yield "These runs lack the rows for some charts:"
        yield "\n".join(f"- {name}: {remedy}" for name, remedy in missing.items())
    yield "## Tables"
    for saved in runs:
        yield f"### {escape(saved.run.gpu.name)}, {saved}"
        yield from tables.results(saved.run)
    if notes := dict.fromkeys(note for saved in runs for note in twin_notes(saved.run)):
        yield from ("## Where the twins differ", bullets(notes))


def _kernels(inspections: Mapping[str, Sequence[Inspection]]) -> Iterator[str]:
    if inspections:
        yield from ("## The compiled kernels", _unwrapped(_KERNELS))
    for arch, stages in inspections.items():
        yield folded(f"On {arch}", tables.kernels(stages))


def _unwrapped(prose: str) -> str:
    """A discussion shows every line break."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in prose.split("\n\n"))

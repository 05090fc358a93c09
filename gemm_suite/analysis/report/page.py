"""The report's first page, and the files beside it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import triton

from ..naming import twin_notes
from . import languages, sweeps, tables
from .charts.catalog import Chart, missing_charts
from .inputs import SavedRun, SavedSweep
from .languages import Compiled
from .markdown import bullets, escape
from .spreadsheet import as_csv

PAGE, SPREADSHEET = "report.md", "results.csv"
_SWEEPS, _KERNELS = "sweeps.md", "kernels.md"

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

_COMPILED = f"""\
The stages are compiled from the current sources, with Triton {triton.__version__}, at 4096³, or
4096² for a transpose, in each one's first dtype. **Lines** are those of device code, without
comments, and with each function and class of the project that it uses, and in CUDA each constant
and macro.
**Compiling** is timed once, with empty caches, on the machine that wrote this report."""


def report_files(
    runs: Sequence[SavedRun],
    charts: Sequence[Chart],
    compiled: Mapping[int, Compiled],
    saved_sweeps: Sequence[SavedSweep],
) -> dict[str, bytes]:
    """By file name. `compiled` is by capability."""
    pages = {f"run-{x.number}.md": _run(x) for x in runs}
    if saved_sweeps:
        pages[_SWEEPS] = list(sweeps.section(saved_sweeps))
    if compiled:
        pages[_KERNELS] = list(_kernels(compiled))
    links = [f"- [{blocks[0].removeprefix('# ')}]({name})" for name, blocks in pages.items()]
    pages[PAGE] = [
        "# gemm-suite results",
        *languages.section(runs, compiled),
        "## Every figure",
        "\n".join([*links, f"- [{SPREADSHEET}]({SPREADSHEET}), with every benchmark"]),
        *(_charts(runs, charts) if runs else ()),
        *("## Method", _unwrapped(_METHOD), *[_unwrapped(_COMPILED)] * bool(compiled)),
        *(_environment(runs) if runs else ()),
        "Written by `gemm-suite report`.",
    ]
    texts = {name: _joined(blocks) for name, blocks in pages.items()}
    images = {chart.file: chart.png for chart in charts} | sweeps.images(saved_sweeps)
    return {**texts, SPREADSHEET: as_csv(runs).encode(), **images}


def _run(saved: SavedRun) -> list[str]:
    run = saved.run
    about = f"{run.gpu.name}, Triton {run.versions.get('triton')}, {saved}: {saved.file}"
    return [f"# {escape(about)}", f"[The report]({PAGE}) has the method.", *tables.results(run)]


def _charts(runs: Sequence[SavedRun], charts: Sequence[Chart]) -> Iterator[str]:
    yield "## Charts"
    for chart in charts:
        yield f"![{escape(chart.title)}]({chart.file})"
    if missing := missing_charts(charts):
        yield "These runs lack the rows for some charts:"
        yield "\n".join(f"- {name}: {remedy}" for name, remedy in missing.items())
    if notes := dict.fromkeys(note for saved in runs for note in twin_notes(saved.run)):
        yield from ("## Where the twins differ", bullets(notes))


def _environment(runs: Sequence[SavedRun]) -> Iterator[str]:
    yield "## Environment"
    if others := [f"run {saved.number}" for saved in runs if not saved.is_current]:
        yield f"**Made with other kernel sources than the current ones: {', '.join(others)}.**"
    yield tables.environment(runs)
    if caveats := [f"{saved}: {line}" for saved in runs for line in saved.run.caveats]:
        yield bullets(caveats)


def _kernels(compiled: Mapping[int, Compiled]) -> Iterator[str]:
    yield from ("# The compiled kernels", _unwrapped(_COMPILED))
    for capability, each in compiled.items():
        yield from (f"## On sm_{capability}", tables.kernels(each.inspections))


def _joined(blocks: Iterable[str]) -> bytes:
    return ("\n\n".join(blocks) + "\n").encode()


def _unwrapped(prose: str) -> str:
    """A discussion shows every line break."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in prose.split("\n\n"))

"""The report's tables."""

from collections.abc import Iterable, Iterator, Sequence

from ..families import Standing, standings, user_summaries
from ..inspection.twins import GLOBAL_OPCODES, MATRIX_OPCODES, Inspection, Twin
from ..lessons import GLUON, dialect, in_reading_order
from ..naming import BACKEND_NAMES, TWINS, USER, by_problem, duration, label, places, title
from ..runs import PUBLIC_STAGES, Key, Run
from .inputs import SavedRun
from .markdown import bullets, escape, table

_LIBRARIES = {
    "torch": "torch",
    "triton": "Triton",
    "cublas": "cuBLAS",
    "cutlass": "CUTLASS",
    "nvrtc": "NVRTC",
}


def environment(runs: Sequence[SavedRun]) -> str:
    def column(saved: SavedRun) -> dict[str, object]:
        run, gpu = saved.run, saved.run.gpu
        return {
            "GPU": gpu.name,
            "architecture": f"sm_{gpu.capability}, {gpu.sm_count} SMs",
            "power limit, W": gpu.power_limit_watts,
            "highest clock, MHz": gpu.max_sm_clock_mhz,
            "driver": gpu.driver,
            **{name: run.versions.get(library) for library, name in _LIBRARIES.items()},
            "date": run.date,
            "commit": run.commit,
            "kernel sources": "current" if saved.is_current else "DIFFER from the current ones",
            "benchmarks timed": f"{len(run.timings)} of {len(run.keys)}",
            "file": saved.file,
        }

    columns = [column(saved) for saved in runs]
    rows = ([name, *(cells[name] or "unknown" for cells in columns)] for name in columns[0])
    return table(["", *(f"run {saved.number}" for saved in runs)], rows)


def results(run: Run) -> Iterator[str]:
    """Blocks of Markdown: the families, a table for each problem, and the public functions."""
    if families := standings(run):
        header = _twin_header("family", "mean", "worst", "losses")
        yield table(
            header,
            (
                [name, *(cell for twin in twins.values() for cell in _summary(twin))]
                for name, twins in families.items()
            ),
        )
    if summaries := list(user_summaries(run)):
        yield bullets(summaries)
    listed = []
    for keys in by_problem(in_reading_order(run.keys)):
        if all(key.stage in PUBLIC_STAGES for key in keys):
            listed += keys
        else:
            yield f"## {escape(title(keys[0]))}"
            yield from _stages(run, keys)
    if listed:
        rows = _side_by_side(run, ((f"{title(key)}: {key.stage}", key) for key in listed))
        header = _twin_header("problem", "time", "TFLOP/s", "ratio", "error")
        yield from ("## The public functions", table(header, rows))
    if run.untimed:
        yield bullets(f"{key.id} {x.outcome}: {x.why}" for key, x in run.untimed.items())


def kernels(inspections: Iterable[Inspection]) -> str:
    header = ["stage", "twin", "lines", "registers", "spilled bytes", "shared bytes"]
    header += ["blocks per SM", "limited by", "multiplies", "global copies"]
    rows = []
    for inspection in inspections:
        is_transpose = inspection.subject.layout == "transpose"
        name = f"{inspection.name} transpose" if is_transpose else inspection.name
        for backend, twin in inspection.twins.items():
            cells = _resources(twin) if isinstance(twin, Twin) else [*[""] * 7, twin]
            heading = twin.heading(backend) if isinstance(twin, Twin) else BACKEND_NAMES[backend]
            rows.append([name, heading, *cells])
    return table(header, rows)


def _resources(twin: Twin) -> list[object]:
    def present(families: tuple[str, ...]) -> str:
        return ", ".join(family for family in families if twin.instructions((family,)))

    sizes = (
        twin.lines_with_helpers,
        twin.registers,
        twin.stack_bytes,
        twin.shared_bytes,
        twin.blocks_per_sm,
    )
    return [*sizes, ", ".join(twin.limited_by), present(MATRIX_OPCODES), present(GLOBAL_OPCODES)]


def _stages(run: Run, keys: Sequence[Key]) -> Iterator[str]:
    columns = "time", "TFLOP/s" if keys[0].flops else "GB/s", "ratio", "error"
    if rows := _side_by_side(run, ((key.stage, key) for key in keys if key.backend in TWINS)):
        yield table(_twin_header("stage", *columns), rows)
    if references := [key for key in keys if key.backend not in TWINS]:
        first = "other" if any(key.backend == USER for key in references) else "reference"
        yield table([first, *columns], ([label(k), *_figures(run, k)] for k in references))
    if sentences := list(places(run, keys)):
        yield bullets(sentences)


def _twin_header(first: str, lead: str, *rest: str) -> list[str]:
    return [first, *(x for twin in TWINS for x in (f"{BACKEND_NAMES[twin]}: {lead}", *rest))]


def _side_by_side(run: Run, named_keys: Iterable[tuple[str, Key]]) -> list[list[str]]:
    keys = {(name, key.backend): key for name, key in named_keys}
    return [
        [name, *(cell for twin in TWINS for cell in _figures(run, keys.get((name, twin))))]
        for name in dict.fromkeys(name for name, _ in keys)
    ]


def _figures(run: Run, key: Key | None) -> list[str]:
    if key is None or key in run.untimed:
        return [run.untimed[key].outcome if key else "", "", "", ""]
    timing = run.timings[key]
    speed = key.work / timing.seconds
    return [
        duration(timing.seconds) + f" ({GLUON})" * (dialect(run, key) == GLUON),
        f"{speed:#.4g}".rstrip("."),
        f"{timing.ratio:.3f}",
        f"{timing.error:.2g}",
    ]


def _summary(standing: Standing) -> list[str]:
    if reason := standing.why_no_mean:
        return [reason, "", ""]
    return [f"{standing.mean:.3f}", f"{min(standing.ratios):.3f}", standing.losses]

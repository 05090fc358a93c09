"""The report's opening: Triton or CUDA? A line for each stage, and what follows from them."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gemm_suite.registry.steps import CUBE, MATRIX, STEPS

from ..inspection.compile_times import EVERY_STAGE, Seconds
from ..inspection.twins import Inspection, Twin
from ..lessons import GLUON, PLAIN, dialect, in_reading_order, lesson_of
from ..naming import TWINS, by_problem, sizes, title
from ..runs import Key, Run
from .inputs import SavedRun
from .markdown import bullets, escape, table

_NOTABLE = 0.1


@dataclass(frozen=True)
class Compiled:
    """Every stage, for one architecture."""

    inspections: Sequence[Inspection]
    seconds: Seconds


@dataclass(frozen=True)
class _Stage:
    name: str
    key: Key
    dialect: str
    speed: float
    """Triton's over CUDA's."""
    lines: tuple[float, ...]
    """This and the next: of each twin, or empty."""
    seconds: tuple[float, ...]


def section(runs: Sequence[SavedRun], compiled: Mapping[int, Compiled]) -> Iterator[str]:
    """From the run that has the most stages in both languages. `compiled` is by capability."""
    found = [(x, list(_stages(x.run, compiled.get(x.run.gpu.capability)))) for x in runs]
    if not (found := [each for each in found if each[1]]):
        return
    saved, stages = max(found, key=lambda x: (len(x[1]), x[0].is_current, x[0].run.finished))
    release = saved.run.versions.get("triton")
    yield "## Triton or CUDA?"
    yield escape(
        f"{saved.run.gpu.name}, Triton {release}, {saved}. Each stage is on the shape that it is "
        "for, if that was timed. Gluon is Triton's lower-level dialect. A pair is CUDA / Triton."
    )
    yield _table(stages)
    yield bullets(_conclusions(stages))
    if rows := list(_fastest_by_dialect(saved.run)):
        yield "How far plain Triton gets: each kind's fastest stage, as a ratio to the reference."
        yield table(["problem", "plain Triton", GLUON, "CUDA"], rows)


def _stages(run: Run, compiled: Compiled | None) -> Iterator[_Stage]:
    inspections = compiled.inspections if compiled else ()
    twins = {(x.name, x.subject.op == "transpose"): x.twins for x in inspections}
    for name, is_transpose in EVERY_STAGE:
        if not (key := _own_row(run, name, is_transpose)):
            continue
        own = [x for x in twins.get((name, is_transpose), {}).values() if isinstance(x, Twin)]
        seconds = [compiled.seconds.get((name, is_transpose, x)) for x in TWINS] if compiled else []
        yield _Stage(
            name + " transpose" * is_transpose,
            key,
            dialect(run, key),
            run.timings[replace(key, backend="cuda")].seconds / run.timings[key].seconds,
            tuple(x.lines_with_helpers for x in own) if len(own) == len(TWINS) else (),
            tuple(filter(None, seconds)) if all(seconds) else (),
        )


def _own_row(run: Run, name: str, is_transpose: bool) -> Key | None:
    """Triton's, if CUDA's was timed too."""
    shape = MATRIX if is_transpose else STEPS[name].shape if name in STEPS else CUBE
    rows = (
        key
        for key in run.timings
        if (key.stage, key.backend, key.op == "transpose") == (name, "triton", is_transpose)
        and replace(key, backend="cuda") in run.timings
    )
    return min(rows, key=lambda key: key.shape != shape, default=None)


def _table(stages: Sequence[_Stage]) -> str:
    columns = {
        "stage": [x.name for x in stages],
        "timed on": [f"{x.key.dtype} {sizes(x.key.shape)}" for x in stages],
        "Triton's dialect": [x.dialect for x in stages],
        "Triton's speed over CUDA's": [f"{x.speed:.2f}" for x in stages],
        "lines, with helpers": [" / ".join(map(str, x.lines)) for x in stages],
        "compiling, s": [" / ".join(f"{y:.1f}" for y in x.seconds) for x in stages],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return table(list(filled), zip(*filled.values(), strict=True))


def _conclusions(stages: Sequence[_Stage]) -> Iterator[str]:
    for kind, name in ((PLAIN, "Plain Triton expresses"), (GLUON, "Gluon expresses the other")):
        if own := [x for x in stages if x.dialect == kind]:
            speed = statistics.median(x.speed for x in own)
            text = f"{name} {len(own)} stages. In the median they have "
            text += f"{speed:.2f}× CUDA's speed"
            for what, pairs in (
                ("lines", [x.lines for x in own if x.lines]),
                ("compile time", [x.seconds for x in own if x.seconds]),
            ):
                if pairs:
                    text += f", {statistics.median(y / x for x, y in pairs):.2f}× its {what}"
            yield text + "."
    by_speed = sorted(stages, key=lambda x: x.speed)
    if behind := [x.name for x in by_speed if x.speed < 1 - _NOTABLE]:
        yield f"Triton is over {_NOTABLE:.0%} slower, worst first, in: {', '.join(behind)}."
    if ahead := [x.name for x in reversed(by_speed) if x.speed > 1 + _NOTABLE]:
        yield (
            f"It is over {_NOTABLE:.0%} faster in: {', '.join(ahead)}. "
            "Where its compiler already applies a later idea, the notes on the twins say so."
        )


def _fastest_by_dialect(run: Run) -> Iterator[list[str]]:
    """On problems that have stages in both dialects. Split precision is other arithmetic."""
    lessons = (x for x in run.timings if x.stage == lesson_of(x) != "split_precision")
    for keys in by_problem(in_reading_order(x for x in lessons if x.backend in TWINS)):
        fastest = {dialect(run, x): x for x in sorted(keys, key=lambda x: run.timings[x].ratio)}
        is_whole_family = len({key.stage for key in keys}) > 3 and keys[0].shape[0] >= CUBE[0]
        if len(fastest) == 3 and is_whole_family:
            best = (fastest[kind] for kind in (PLAIN, GLUON, ""))
            yield [title(keys[0]), *(f"{run.timings[x].ratio:.2f}, {x.stage}" for x in best)]

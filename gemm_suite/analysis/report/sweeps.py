"""The report's page on sweeps."""

from collections.abc import Iterator, Sequence

from ..sweep import findings
from ..sweep.depth import deeper_and_slower
from .charts.drawing import as_png, house_style
from .charts.model import draw_predictions
from .inputs import SavedSweep
from .markdown import bullets, escape, table

_METHOD = (
    "Each config is checked and timed as a benchmark is, in three pairs of samples. Its prediction "
    "was made before it was timed. The model's **first choice** is compared with the fastest of "
    "the configs that were timed. Where prices are **not fitted** to a kernel on this "
    "architecture, the prediction only sets the order."
)


def section(sweeps: Sequence[SavedSweep]) -> Iterator[str]:
    yield from ("# Sweeps and the cost model", _METHOD)
    for saved in sweeps:
        outcomes = saved.sweep.outcomes
        yield f"## {escape(_title(saved))}"
        yield escape(_environment(saved))
        if findings.timed_by_kernel(outcomes):
            yield table(findings.FASTEST_HEADER, findings.fastest_rows(outcomes))
            yield f"![Predicted against measured]({_image(saved)})"
            yield table(findings.ACCURACY_HEADER, findings.accuracy_rows(outcomes))
        else:
            yield "No config was timed."
        yield from map(escape, deeper_and_slower(outcomes))
        if untimed := [*findings.drop_reasons(outcomes), *findings.failures(outcomes)]:
            yield bullets(untimed)


def images(sweeps: Sequence[SavedSweep]) -> dict[str, bytes]:
    with house_style():
        return {
            _image(saved): as_png(draw_predictions(saved.sweep.outcomes), _title(saved))
            for saved in sweeps
            if findings.timed_by_kernel(saved.sweep.outcomes)
        }


def _image(saved: SavedSweep) -> str:
    return f"model-sweep-{saved.number}.png"


def _title(saved: SavedSweep) -> str:
    conditions = saved.sweep.conditions
    return f"{conditions.gpu.name}, {findings.swept_problem(conditions.shape)}: {saved}"


def _environment(saved: SavedSweep) -> str:
    conditions = saved.sweep.conditions
    versions = {"driver": conditions.gpu.driver, **conditions.versions}
    known = ", ".join(f"{name} {version}" for name, version in versions.items() if version)
    return f"From {saved.file}, begun on {saved.sweep.date}, with {known}."

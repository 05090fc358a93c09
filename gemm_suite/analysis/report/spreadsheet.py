"""Every benchmark of every run, as CSV."""

import csv
import io
from collections.abc import Iterable

from ..runs import Key
from .inputs import SavedRun

_COLUMNS = (
    "run gpu op stage backend dtype shape layout sustained seconds tflops gb_per_s ratio error "
    "verified current_sources config why_untimed triton"
)


def as_csv(runs: Iterable[SavedRun]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS.split())
    writer.writeheader()
    for saved in runs:
        for key in saved.run.keys:
            writer.writerow({name: _inert(value) for name, value in _row(saved, key).items()})
    return text.getvalue()


def _row(saved: SavedRun, key: Key) -> dict[str, object]:
    timing = saved.run.timings.get(key)
    row = vars(key) | {
        "run": saved.file,
        "gpu": saved.run.gpu.name,
        "shape": "x".join(map(str, key.shape)),
        "verified": timing is not None,  # only a kernel that passed its check is timed
        "current_sources": saved.is_current,
        "triton": saved.run.versions.get("triton"),
    }
    if timing is None:
        untimed = saved.run.untimed[key]
        return row | {"why_untimed": f"{untimed.outcome}: {untimed.why}"}
    speed = {"tflops": key.flops / 1e12} if key.flops else {"gb_per_s": key.bytes / 1e9}
    figures = {name: work / timing.seconds for name, work in speed.items()}
    figures |= {"seconds": timing.seconds, "ratio": timing.ratio, "error": timing.error}
    rounded = {name: float(f"{figure:.6g}") for name, figure in figures.items()}
    return row | rounded | {"config": timing.config}


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value

"""Every benchmark of every run, as CSV."""

import csv
import io
from collections.abc import Iterable

from ..lessons import dialect
from ..runs import Key
from .inputs import SavedRun

_COLUMNS = (
    "run gpu op stage backend dtype shape layout sustained seconds tflops gb_per_s ratio error "
    "verified current_sources config why_untimed triton "
    "dialect family m n k count date commit reference_seconds ratio_q1 ratio_q3"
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
    run, timing = saved.run, saved.run.timings.get(key)
    row = (
        vars(key)
        | {
            "run": saved.file,
            "gpu": run.gpu.name,
            "shape": "x".join(map(str, key.shape)),
            "verified": timing is not None,  # only a kernel that passed its check is timed
            "current_sources": saved.is_current,
            "triton": run.versions.get("triton"),
            "dialect": dialect(run, key),
            "family": ";".join(name for name, ids in run.families.items() if key.id in ids),
            **dict(zip(("count", "m", "n", "k")[len(key.shape) < 4 :], key.shape, strict=False)),
            "date": run.date,
            "commit": run.commit,
        }
    )
    if timing is None:
        untimed = run.untimed[key]
        return row | {"why_untimed": f"{untimed.outcome}: {untimed.why}"}
    speed = {"tflops": key.flops / 1e12} if key.flops else {"gb_per_s": key.bytes / 1e9}
    figures = {name: work / timing.seconds for name, work in speed.items()}
    figures |= {"seconds": timing.seconds, "ratio": timing.ratio, "error": timing.error}
    figures |= dict(zip(("ratio_q1", "ratio_q3"), timing.ratio_quartiles, strict=True))
    figures["reference_seconds"] = timing.reference_seconds
    rounded = {name: float(f"{figure:.6g}") for name, figure in figures.items()}
    return row | rounded | {"config": timing.config}


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value

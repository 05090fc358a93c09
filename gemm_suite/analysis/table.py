"""A run as text of at most 100 columns: a table per problem, the twins side by side."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from .families import format_families, format_listing, user_summaries
from .lessons import GLUON, dialect, in_reading_order
from .naming import BACKEND_NAMES, TWINS, by_problem, duration, label, places, title, twin_notes
from .peak import peak_flops
from .runs import PUBLIC_STAGES, Key, Run
from .store import Baseline

WIDTH = 100
_LABEL_WIDTH = 24
_SIDE_WIDTH = 36
_YARDSTICKS = (("default", "cublas"), ("default", "torch"), ("copy", "torch"))
_FP32_ON_TENSOR_CORES = ("split_precision", "matmul_split")  # fp32's peak is not theirs


def format_run(run: Run) -> list[str]:
    lines = [*_heading(run), *(line for note in twin_notes(run) for line in _wrap(note))]
    listed = []
    for keys in by_problem(in_reading_order(run.keys)):
        if all(key.stage in PUBLIC_STAGES and key in run.timings for key in keys):
            listed += keys
            continue
        if keys[0].flops:
            peak = peak_flops(run.gpu, keys[0].dtype)
            about = f", peak {peak / 1e12:.0f} TFLOP/s" if peak else ""
            header = _figure_columns("time", "TFLOP/s", "ratio", "peak", "error")
        else:
            about = ", ratio to a plain copy"
            header = _figure_columns("time", "GB/s", "ratio", "", "error")
        lines += ["", title(keys[0]) + about]
        lines += _table(
            keys, header, lambda key: _marked(run, key), lambda key: _reference_remark(run, key)
        )
        lines += _reasons(run, keys)
        lines += (line for place in places(run, keys) for line in _wrap(place))
    users = (line for summary in user_summaries(run) for line in _wrap(summary))
    return [*lines, *format_listing(run, listed), *format_families(run), *users]


def format_changes(run: Run, baseline: Baseline) -> list[str]:
    def change(key: Key) -> str:
        now, before = run.timings[key].seconds, baseline.timings.get(key)
        if before is None:
            return _change_columns("-", duration(now), "new")
        percent = f"{now / before.seconds - 1:+.1%}"
        return _change_columns(duration(before.seconds), duration(now), percent)

    sources = sorted({baseline.sources[key].name for key in run.timings if key in baseline.sources})
    lines = ["", *_wrap(f"Change in median time (+ is slower) since {', '.join(sources)}")]
    for warning in baseline.warnings:
        lines += _wrap(warning)
    release = run.versions.get("triton")
    if others := {baseline.releases.get(key, release) for key in run.timings} - {release}:
        lines += _wrap(f"Triton was {', '.join(sorted(map(str, others)))}, and is now {release}.")
    for keys in by_problem(in_reading_order(run.timings)):
        lines += ["", title(keys[0])]
        lines += _table(keys, _change_columns("before", "now", "change"), change, lambda key: "")
    return lines


def _heading(run: Run) -> Iterator[str]:
    gpu = run.gpu
    yield from _wrap(
        f"{gpu.name}, {gpu.power_limit_watts or '?'} W, up to {gpu.max_sm_clock_mhz or '?'} MHz, "
        f"driver {gpu.driver or '?'}. {run.date}, commit {run.commit}"
    )
    shown = ("torch", "triton", "cublas", "cutlass", "nvrtc")
    yield ", ".join(f"{name} {run.versions[name]}" for name in shown if run.versions.get(name))
    for caveat in run.caveats:
        yield from _wrap(caveat)
    yield "ratio: the reference's time over the kernel's, so above 1 is faster. error: to fp64."
    if any(dialect(run, key) == GLUON for key in run.keys):
        yield "*: written in Gluon, Triton's lower-level dialect."


def _table(
    keys: Sequence[Key], header: str, cell: Callable[[Key], str], remark: Callable[[Key], str]
) -> Iterator[str]:
    rule = _row("-" * _LABEL_WIDTH, "-" * _SIDE_WIDTH, "-" * _SIDE_WIDTH).replace(" |", "-+")
    yield _row("", *(BACKEND_NAMES[twin].center(_SIDE_WIDTH) for twin in TWINS))
    yield _row("stage", header, header)
    yield rule
    twins = {(key.stage, key.backend): cell(key) for key in keys if key.backend in TWINS}
    for stage in dict.fromkeys(stage for stage, _ in twins):
        yield _row(stage, *(twins.get((stage, twin), "") for twin in TWINS))
    references = [key for key in keys if key.backend not in TWINS]
    if twins and references:
        yield rule
    for key in references:
        name = label(key)
        if len(name) > _LABEL_WIDTH:
            yield name
            name = ""
        yield _row(name, cell(key), f" {remark(key)}"[:_SIDE_WIDTH])


def _row(name: str, left: str, right: str) -> str:
    return f"{name:<{_LABEL_WIDTH}} |{left:<{_SIDE_WIDTH}} |{right}".rstrip()


def _marked(run: Run, key: Key) -> str:
    cell = _figures(run, key)
    return "*" + cell.removeprefix(" ") if dialect(run, key) == GLUON else cell


def _figures(run: Run, key: Key) -> str:
    if key in run.untimed:
        return " FAILED" if run.untimed[key].outcome == "failed" else " skipped"
    timing, peak = run.timings[key], peak_flops(run.gpu, key.dtype)
    if not key.flops:
        speed = f"{key.bytes / timing.seconds / 1e9:.0f}"
        return _figure_columns(
            duration(timing.seconds), speed, f"{timing.ratio:.3f}", "", f"{timing.error:g}"
        )
    flops = key.flops / timing.seconds
    return _figure_columns(
        duration(timing.seconds),
        f"{flops / 1e12:.1f}" if flops >= 1e12 else f"{flops / 1e12:.3f}",
        f"{timing.ratio:.3f}"[:5],
        f"{flops / peak:.0%}" if peak and key.stage not in _FP32_ON_TENSOR_CORES else "-",
        f"{timing.error:.1e}",
    )


def _figure_columns(time: str, tflops: str, ratio: str, peak: str, error: str) -> str:
    return f"{time:>9}{tflops:>8}{ratio:>6}{peak:>5}{error:>8}"


def _change_columns(before: str, now: str, change: str) -> str:
    return f"{before:>12}{now:>12}{change:>10}"


def _reference_remark(run: Run, key: Key) -> str:
    if key not in run.timings:
        return ""
    timing = run.timings[key]
    if (key.stage, key.backend) in _YARDSTICKS and (key.op, key.stage) != ("transpose", "default"):
        return "against itself: noise {:.3f}-{:.3f}".format(*timing.ratio_quartiles)
    # The first two choices, such as tile and cluster. The saved run has the rest.
    return ", ".join(timing.config.removeprefix(f"{key.stage} ").split(", ")[:2])


def _reasons(run: Run, keys: Sequence[Key]) -> Iterator[str]:
    names: defaultdict[str, list[str]] = defaultdict(list)
    for key in keys:
        if untimed := run.untimed.get(key):
            names[f"{untimed.outcome}: {untimed.why}"].append(label(key))
    for reason, labels in names.items():
        yield from _wrap(f"{reason} ({', '.join(labels)})")


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent="  ")

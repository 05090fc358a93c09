"""How benchmarks are named and grouped wherever they are shown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from .runs import Key, Run

TWINS = ("cuda", "triton")
USER = "user"
"""The back end of a row from `--kernel`."""
BACKEND_NAMES = {
    "cuda": "CUDA",
    "triton": "Triton",
    "cublas": "cuBLAS",
    "cutlass": "CUTLASS",
    "cute": "CuTe",
    USER: "yours",
}
_FORMS = {
    "nn": "a @ b",
    "nt": "x @ w.T",
    "tn": "a.T @ b",
    "tt": "a.T @ b.T",
    "transpose": "transposed",
    "gelu_tanh": "gelu(x @ w.T + bias)",
    "swiglu": "swiglu(x, gate, up)",
    "residual": "x @ w.T + residual",
    "tensorwise": "tensor-wise",
    "tensorwise_fast": "tensor-wise, fast_accum",
    "rowwise": "row-wise",
    "rowwise_fast": "row-wise, fast_accum",
    "blockwise": "block-wise",
    "1x128": "in blocks of 1×128",
    "128x128": "in blocks of 128×128",
}


def without_variants(stages: Collection[str]) -> list[str]:
    """A variant's name is its stage's with a suffix."""
    return [name for name in stages if not any(name.startswith(f"{other}_") for other in stages)]


def default_layout(dtype: str) -> str:
    return "nn" if dtype == "fp32" else "nt"


def problem_name(dtype: str, shape: tuple[int | str, ...], layout: str) -> str:
    return f"{dtype} {'×'.join(map(str, shape))}, {_FORMS.get(layout, layout)}"


def sizes(shape: tuple[int, ...]) -> str:
    return f"{shape[0]}³" if shape == shape[:1] * 3 else "×".join(map(str, shape))


def title(key: Key) -> str:
    return problem_name(key.dtype, key.shape, key.layout) + (", sustained" if key.sustained else "")


def label(key: Key) -> str:
    if key.backend == USER:
        return key.stage
    backend = BACKEND_NAMES.get(key.backend, key.backend)
    return backend if key.stage == "default" else f"{backend} {key.stage}"


def duration(seconds: float) -> str:
    """Four significant digits."""
    for unit, scale in (("µs", 1e6), ("ms", 1e3)):
        if (value := seconds * scale) < 999.95:
            return f"{value:#.4g} {unit}"
    return f"{seconds:#.4g} s"


def by_problem(keys: Iterable[Key]) -> Iterable[list[Key]]:
    problems: defaultdict[str, list[Key]] = defaultdict(list)
    for key in keys:
        problems[key.problem].append(key)
    return problems.values()


def places(run: Run, keys: Iterable[Key]) -> Iterator[str]:
    for key in keys:
        if (timing := run.timings.get(key)) and timing.place:
            yield f"{label(key)} ({timing.ratio:.3f}) falls {timing.place}."


def twin_notes(run: Run) -> Iterator[str]:
    """Twins that share a note share a line."""
    stages: defaultdict[str, list[str]] = defaultdict(list)
    for key, timing in run.timings.items():
        name = f"{key.stage} transpose" if key.op == "transpose" else key.stage
        if timing.note and name not in stages[timing.note]:
            stages[timing.note].append(name)
    for note, names in stages.items():
        yield f"Triton's {', '.join(without_variants(names))}: {note}"

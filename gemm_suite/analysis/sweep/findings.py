"""What a sweep shows, in plain text for the terminal and the report."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..naming import BACKEND_NAMES, duration, problem_name
from ..runs import Untimed
from .saved import Outcome, Timed
from .space import LAYOUT, Point

Outcomes = Mapping[Point, Outcome]

FASTEST_HEADER = ("kernel", "fastest config", "time", "ratio")
ACCURACY_HEADER = ("kernel", "timed", "median error", "first choice is slower by", "prices")


def swept_problem(shape: tuple[int, int, int]) -> str:
    return problem_name("fp16 → fp32", shape, LAYOUT)


def kernel_name(kernel: str) -> str:
    backend, _, stage = kernel.partition(".")
    return f"{BACKEND_NAMES.get(backend, backend)} {stage}"


def described(point: Point) -> str:
    return f"{BACKEND_NAMES.get(point.backend, point.backend)} {point}"


def timed_by_kernel(outcomes: Outcomes) -> dict[str, dict[Point, Timed]]:
    kernels: defaultdict[str, dict[Point, Timed]] = defaultdict(dict)
    for point, outcome in outcomes.items():
        if isinstance(outcome, Timed):
            kernels[point.kernel][point] = outcome
    return dict(sorted(kernels.items()))


def fastest_rows(outcomes: Outcomes) -> Iterator[list[str]]:
    for kernel, timed in timed_by_kernel(outcomes).items():
        point, best = min(timed.items(), key=lambda entry: entry[1].seconds)
        yield [kernel_name(kernel), str(point), duration(best.seconds), f"{best.ratio:.3f}"]


def accuracy_rows(outcomes: Outcomes) -> Iterator[list[str]]:
    groups = {kernel_name(k): [*timed.values()] for k, timed in timed_by_kernel(outcomes).items()}
    if len(groups) > 1:
        groups["all"] = [x for rivals in groups.values() for x in rivals]
    for name, rivals in groups.items():
        error = statistics.median(abs(x.predicted_seconds / x.seconds - 1) for x in rivals)
        first = min(rivals, key=lambda x: x.predicted_seconds)
        regret = first.seconds / min(x.seconds for x in rivals) - 1
        prices = "fitted" if all(x.calibrated for x in rivals) else "not fitted"
        choice = f"{regret:.1%}" if len(rivals) > 1 else "no rival"
        yield [name, str(len(rivals)), f"{error:.1%}", choice, prices]


def drop_reasons(outcomes: Outcomes) -> Iterator[str]:
    """Reasons that differ only in their numbers count as one."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for outcome in outcomes.values():
        if isinstance(outcome, Untimed) and outcome.outcome == "dropped":
            alike[re.sub("[0-9]+", "", outcome.why)].append(outcome.why)
    for reasons in sorted(alike.values(), key=len, reverse=True):
        yield f"{len(reasons)} dropped{', such as' * (len(set(reasons)) > 1)}: {reasons[0]}"


def failures(outcomes: Outcomes) -> Iterator[str]:
    for point, outcome in outcomes.items():
        if isinstance(outcome, Untimed) and outcome.outcome != "dropped":
            yield f"{described(point)} FAILED: {outcome.why}"

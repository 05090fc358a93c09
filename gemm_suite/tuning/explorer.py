"""A sweep's steps: drop, rank, compile, check and time."""

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from gemm_suite.analysis.inspection.architectures import Architecture
from gemm_suite.analysis.runs import Untimed
from gemm_suite.analysis.sweep.prediction import is_calibrated, predicted_seconds
from gemm_suite.analysis.sweep.saved import Timed
from gemm_suite.analysis.sweep.space import Point, problem_of, why_impossible
from gemm_suite.measuring.isolation import Failure, run_isolated
from gemm_suite.references.nvcc import compile_jobs

from .journal import Journal
from .tasks import Compiler, Fits, Timer

_COMPILING_SECONDS = 600
_TIMING_SECONDS = 30
_LEAST_FLOPS = 1e11  # over all of a config's launches, for the time that a large shape gets more


class Explorer:
    """`best` is how many of each kernel's configs to time, or None for all."""

    def __init__(
        self,
        shape: tuple[int, int, int],
        architecture: Architecture,
        journal: Journal,
        best: int | None,
    ) -> None:
        self._shape, self._problem, self._architecture = shape, problem_of(shape), architecture
        self._journal, self._best = journal, best
        self.predictions: dict[Point, float] = {}
        """Of the configs that may be possible, fastest first."""
        self._compiled: dict[Point, Fits] = {}

    def rank(self, points: Iterable[Point]) -> None:
        problem, device = self._problem, self._architecture.device
        predictions = {}
        for point in points:
            if not (reason := why_impossible(point, problem, device)):
                predictions[point] = predicted_seconds(point, problem, self._architecture)
            elif point not in self._journal.outcomes:
                self._journal.record(point, Untimed("dropped", reason))
        self.predictions = dict(sorted(predictions.items(), key=lambda entry: entry[1]))

    def pending(self) -> list[Point]:
        """Those among each kernel's best that have no outcome yet."""
        outcomes, by_kernel = self._journal.outcomes, defaultdict(list)
        for point in self.predictions:
            if getattr(outcomes.get(point), "outcome", None) != "dropped":
                by_kernel[point.kernel].append(point)
        chosen = {point for ranked in by_kernel.values() for point in ranked[: self._best]}
        return [point for point in self.predictions if point in chosen and point not in outcomes]

    def compile(self) -> Iterator[None]:
        """Yields as each pending config is settled. A dropped one makes room for the next best."""
        waiting = deque(self.pending())
        queued = set(waiting)
        compiler = functools.partial(Compiler, self._problem, self._architecture)
        for point, answer in run_isolated(compiler, waiting, compile_jobs(), _COMPILING_SECONDS):
            successors: list[Point] = []
            if isinstance(answer, Fits):
                self._compiled[point] = answer
            elif isinstance(answer, Failure):
                self._journal.record(point, Untimed("failed", answer.why))
            else:
                self._journal.record(point, Untimed("dropped", answer))
                successors = [each for each in self.pending() if each not in queued]
                queued.update(successors)
                waiting.extend(successors)
            if not successors:
                yield

    def time(self, pairs: int = 3) -> Iterator[None]:
        """Yields as each pending config is settled."""
        m, n, k = self._shape
        timer: Callable[[], Timer] = functools.partial(Timer, self._shape, pairs)
        seconds = round(_TIMING_SECONDS + 2 * m * n * k / _LEAST_FLOPS)
        for point, answer in run_isolated(timer, deque(self.pending()), 1, seconds):
            if isinstance(answer, Failure):
                self._journal.record(point, Untimed("failed", answer.why))
            else:
                expected = self.predictions[point], is_calibrated(point, self._architecture)
                self._journal.record(point, Timed(*answer, *expected, *self._compiled[point]))
            yield

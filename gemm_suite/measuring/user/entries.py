"""The rows of a run with `--kernel`, and where the users' kernels fall on the ladder."""

from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping, Sequence

import pytest

from gemm_suite.analysis.inspection.subjects import find_subject
from gemm_suite.analysis.inspection.user_kernel import Origin, UserKernel
from gemm_suite.analysis.naming import BACKEND_NAMES, USER
from gemm_suite.analysis.runs import Key
from gemm_suite.registry.contenders import Contender
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES, Device

from ..cases import Case, cases
from ..jobs import Job
from ..selection import names_shapes, selected_jobs


def named_kernels(options: Namespace) -> list[UserKernel]:
    kernels: dict[str, UserKernel] = {}
    for text in options.kernel or ():
        try:
            kernel = UserKernel.parse(text, transpose=bool(options.transpose))
        except ValueError as error:
            raise pytest.UsageError(f"--kernel: {error}") from error
        if not (other := kernels.setdefault(kernel.row, kernel)).path.samefile(kernel.path):
            raise pytest.UsageError(f"{other} and {kernel} would share a row: rename one file")
    return list(kernels.values())


class Entry:
    """One user's kernel, and its jobs by their families."""

    def __init__(
        self, kernel: UserKernel, origin: Origin, options: Namespace, device: Device
    ) -> None:
        self._kernel, self._origin = kernel, origin
        subject = find_subject(origin.stage, device, origin.is_transpose)
        if not options.dtype and subject.dtype in DTYPE_NAMES:
            options = Namespace(**vars(options) | {"dtype": [subject.dtype]})
        selected = selected_jobs(options, device.capability >= 80)
        self.jobs = {job: names for job, names in selected.items() if self._takes(job, subject.op)}
        if not (names_shapes(options) or options.survey):  # the first shape of each form
            forms = {(x.dtype, x.layout): x for x in reversed(self.jobs) if x.op == subject.op}
            self.jobs = {job: names for job, names in self.jobs.items() if job in forms.values()}
        if not self.jobs:
            raise pytest.UsageError(
                f"{kernel.row} is timed as {origin.stage} is, which takes none of these problems"
            )

    def rows(self, job: Job, known: Collection[Key]) -> Iterator[Case]:
        """Its own, its origin's, and but for a set of shapes, those lessons not yet `known`."""
        yield self._own(job)
        for case in self._ours(job):
            is_needed = _is_lesson(case) and case.key not in known and not self.jobs[job]
            if is_needed or case.kernel.stage == self._origin.stage:
                yield case

    def place(self, own: Key, ratio: float, known: Mapping[Key, float | None]) -> str:
        """`known` has ratios, or None for a skipped row. Empty unless all lessons are there."""
        (job,) = (job for job in self.jobs if self._own(job).key == own)
        lessons = [case.key for case in self._ours(job) if _is_lesson(case)]
        if any(key not in known for key in lessons):
            return ""
        rungs = sorted((each, key.stage) for key in lessons if (each := known[key]))
        slower = [f"{stage} ({each:.3f})" for each, stage in rungs if each <= ratio][-1:]
        faster = [f"{stage} ({each:.3f})" for each, stage in rungs if each > ratio][:1]
        language = BACKEND_NAMES[self._kernel.language]
        if slower and faster:
            return f"between {language}'s {slower[0]} and {faster[0]}"
        end = "above {}'s fastest stage, {}" if slower else "below {}'s slowest stage, {}"
        return end.format(language, *slower, *faster) if rungs else ""

    def _own(self, job: Job) -> Case:
        return Case(job, Contender(job.op, self._kernel.row, USER, ()))

    def _ours(self, job: Job) -> list[Case]:
        return [case for case in cases([job]) if case.kernel.backend == self._kernel.language]

    def _takes(self, job: Job, op: str) -> bool:
        if (job.op == "transpose") != self._origin.is_transpose:
            return False
        # Whatever its type, so that a kernel which refuses that gets a row that says so.
        is_plain = job.op == op and op in ("matmul", "linear", "transpose")
        return is_plain or any(x.kernel.stage == self._origin.stage for x in self._ours(job))


def rows_of(entries: Sequence[Entry], job: Job, known: Collection[Key]) -> list[Case]:
    """The users' first, so that a mistake shows at once, and the reference last."""
    rows = {case.key: case for x in entries if job in x.jobs for case in x.rows(job, known)}
    own = [case for case in rows.values() if case.kernel.backend == USER]
    return [*own, *(x for x in cases([job]) if x.key in rows or x.kernel == job.reference)]


def _is_lesson(case: Case) -> bool:
    return case.kernel.stage in (TRANSPOSES if case.job.op == "transpose" else GEMM_STAGES)

"""The benchmarks of a run: each contender on each job."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from gemm_suite.analysis.runs import Key
from gemm_suite.references.nvcc import Build, BuiltCall
from gemm_suite.registry.contenders import FUSED_ROWS, Contender, kernels, quantizers, untuned_rows
from gemm_suite.registry.steps import UNTUNED
from gemm_suite.triton_kernels.core.functions.standalone import Planner
from gemm_suite.triton_kernels.core.problem import ALL_NAMES, Device

from .jobs import Job, Quantizing


@dataclass(frozen=True)
class Case:
    job: Job
    kernel: Contender

    @property
    def key(self) -> Key:
        job, kernel = self.job, self.kernel
        dtype = "tf32" if job.op == "tf32" else ALL_NAMES[job.dtype]
        return Key(
            job.op, dtype, job.shape, job.layout, kernel.stage, kernel.backend, job.sustained
        )

    def builds(self, device: Device) -> Iterator[Build]:
        """Those that nvcc must make for it."""
        for form in self.kernel.candidates if self.kernel.backend in ("cutlass", "cute") else ():
            with suppress(ValueError):  # it will be skipped, with the reason
                call: BuiltCall = form.plan(self.job.problem, device)
                yield call.build


def cases(jobs: Iterable[Job]) -> list[Case]:
    """Job by job, so that only one job's tensors exist at a time. The reference comes last."""
    contenders = [*kernels(), *FUSED_ROWS]
    return [Case(job, kernel) for job in jobs for kernel in _entrants(job, contenders)]


def _entrants(job: Job, contenders: Iterable[Contender]) -> list[Contender]:
    contenders = quantizers(job.block) if isinstance(job, Quantizing) else contenders
    untuned = {(k.stage, k.backend): [k] for k in untuned_rows(job.op, job.shape)}
    only = getattr(job, "stages", ())
    rivals = (
        row
        for k in contenders
        if k.op == job.op and k != job.reference and (not only or k.stage in only)
        for row in (*untuned.get((k.stage + UNTUNED, k.backend), ()), k)
    )
    return [k for k in (*rivals, job.reference) if _is_for(job, k.candidates[0].kernel)]


def _is_for(job: Job, planner: Planner) -> bool:
    needs = getattr(planner, "needs", None)
    return job.dtype in planner.dtypes and (not needs or job.problem.kind in needs.kinds)

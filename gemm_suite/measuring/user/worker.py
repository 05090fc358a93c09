"""A user's kernel runs only in a process of its own, where it may crash or hang."""

import gc
import sys
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch

from gemm_suite.analysis.inspection.blame import blame
from gemm_suite.analysis.inspection.user_kernel import Origin, UserKernel
from gemm_suite.analysis.naming import USER
from gemm_suite.references.function import Function
from gemm_suite.registry.contenders import Contender, contender
from gemm_suite.triton_kernels.core.plan import Kernel

from ..bench import Bench, Measurement, Untimeable
from ..check import WrongResult
from ..isolation import CannotStart, Failure, run_isolated
from ..jobs import Job
from ..workload import Workload
from .examination import Examination, Uncapturable


class KernelFailed(Exception):
    """The first line of its message is the cause."""


class Worker:
    """Its process serves one request after another, and is replaced after a failure."""

    def __init__(self, kernel: UserKernel, device: torch.device, seconds_each: float) -> None:
        self.kernel, self._device = kernel, device
        self._requests: deque[Callable[[], object]] = deque()
        self._serve = partial(
            run_isolated, partial(_server, device), self._requests, 1, seconds_each
        )
        self._answers = self._serve()
        self._why_unloadable = ""
        try:
            self.origin: Origin = (
                kernel.origin() if kernel.language == "cuda" else self._ask(UserKernel.origin)
            )
        except KernelFailed as error:
            self.origin, self._why_unloadable = Origin(), str(error)

    def measure(self, job: Job, min_rounds: int) -> Measurement:
        if self._why_unloadable:
            raise KernelFailed(self._why_unloadable)
        answer = self._ask(_measure, job, self._device, min_rounds)
        if isinstance(answer, Untimeable):
            raise answer
        return cast(Measurement, answer)

    def close(self) -> None:
        self._answers.close()

    def _ask(self, task: Callable[..., object], *arguments: object) -> Any:
        self._requests.append(partial(_explaining, task, self.kernel, *arguments))
        try:
            _, answer = next(self._answers)
        except CannotStart as error:
            answer = Failure(f"its process could not start on the GPU: {error}")
        if not isinstance(answer, Failure):
            return answer
        self.close()  # at once, or a hung kernel would slow the next rows
        self._answers = self._serve()
        raise KernelFailed(answer.why + ": see --kernel-timeout" * answer.is_timeout)


def contender_of(kernel: UserKernel, op: str) -> Contender:
    loaded = kernel.load()
    if isinstance(loaded, Kernel):
        return contender(op, kernel.row, USER, [loaded])
    function = Function("", lambda a, b, out: _called(loaded, a, b), allocates=True)
    return contender(op, kernel.row, USER, [function])


def _called(function: Callable[..., object], a: torch.Tensor, b: torch.Tensor) -> object:
    if (result := function(a, b)) is None:
        raise WrongResult("returned nothing, and should return the product")
    return result


def _server(device: torch.device) -> Callable[[Callable[[], object]], object]:
    torch.cuda.set_device(device)
    return lambda request: request()


def _explaining(task: Callable[..., object], kernel: UserKernel, *arguments: object) -> object:
    try:
        answer = task(kernel, *arguments)
    except Untimeable as error:
        answer = error.with_traceback(None)  # whose frames hold the tensors
    except WrongResult as error:
        return Failure(str(error))
    except (Exception, SystemExit) as error:
        lead = "cannot be captured in a CUDA graph: " * isinstance(error, Uncapturable)
        return Failure(f"{lead}{blame(error, kernel.path)}\n\n{traceback.format_exc()}")
    finally:
        sys.stdout.flush()
    gc.collect()
    torch.cuda.empty_cache()  # for the other rows
    return answer


def _measure(kernel: UserKernel, job: Job, device: torch.device, min_rounds: int) -> Measurement:
    row = contender_of(kernel, job.op)
    _examine(row, job, device)
    return Bench(job, device).prepare(row).measure(min_rounds)


def _examine(row: Contender, job: Job, device: torch.device) -> None:
    workload = Workload(job.problem, device, is_timed=False)
    if reason := row.why_not(*workload.operands(0)[0]):
        raise Untimeable(reason)
    examination = Examination(job, row, workload)
    examination.check_calls()
    examination.check_graph()

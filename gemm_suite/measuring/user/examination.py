"""Checks for the ways in which a user's kernel could pass the usual one by accident."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from gemm_suite.registry.contenders import Contender

from ..check import GuardBands, WrongResult, guard_bytes
from ..jobs import Job
from ..timing import capture, warm_up
from ..workload import Workload

_UNWRITTEN = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_FILLED = ("zeros", "zeros_like", "new_zeros", "full", "full_like", "new_full", "clone")


class Uncapturable(RuntimeError):
    """Its cause is the error that the capture met."""


class Examination:
    def __init__(self, job: Job, kernel: Contender, workload: Workload) -> None:
        self._job, self._kernel, self._workload = job, kernel, workload
        self._inputs, self._like_result = workload.operands(0)

    def check_calls(self) -> None:
        self._call()  # unguarded, because an autotuner allocates far too much to keep
        self._workload.draw(seed=0)  # the same again, whatever that call did to them
        first = self._guarded_call()
        self._compare(first)

        self._workload.draw(seed=1)
        with _failing_as("it keeps something from an earlier call: after its inputs changed,"):
            second = self._guarded_call()
            self._compare(second)
        if second.data_ptr() == first.data_ptr():
            raise WrongResult("returns the same memory from each call, which would stay in the L2")

        if self._job.op in ("matmul", "batched"):
            # The bound for a sum grows with K until it hides TF32. That for one product does not.
            _keep_one_in_each_row(self._inputs[0])
            with _failing_as("it has too little precision: with one number in each row of a,"):
                self._compare(self._guarded_call())

    def check_graph(self) -> None:
        device, results = self._like_result.device, []

        def launch(turn: int) -> None:
            results.append(self._launch())

        warm_up(launch, device)
        try:
            graph = capture(launch, 1, device)
        except Exception as error:
            raise Uncapturable from error
        torch.cuda.synchronize(device)
        self._workload.draw(seed=2)
        result = results[-1].fill_(math.nan)
        graph.replay()
        with _failing_as(
            "it leaves work on another stream than torch's current one, or caches it: "
            "after a replay of its CUDA graph,"
        ):
            self._compare(result)

    def _launch(self) -> Tensor:
        return self._kernel.candidates[0].launch(*self._inputs)

    def _call(self) -> Tensor:
        _wait_for_every_stream(self._like_result)
        result = self._launch()
        _wait_for_every_stream(self._like_result)
        if (found := _described(result)) != (wanted := _described(self._like_result)):
            raise WrongResult(f"returned {found}, and should return {wanted}")
        return result

    def _guarded_call(self) -> Tensor:
        before, like = [x.clone() for x in self._inputs], self._like_result
        guarding = _Guarding(like.device, guard_bytes(like.shape[-1], like.dtype))
        # Meeting such a mode, torch.compile would leave a function uncompiled for good.
        with torch.compiler.set_stance("force_eager"), guarding:
            result = self._call()
        for tensor, bands in guarding.allocated:
            is_result = tensor.data_ptr() == result.data_ptr()
            bands.require_intact("its result" if is_result else f"its {_described(tensor)}")
        for position, (now, then) in enumerate(zip(self._inputs, before, strict=True), start=1):
            if not torch.equal(_bits(now), _bits(then)):
                raise WrongResult(f"changed its input number {position}")
        return result

    def _compare(self, result: Tensor) -> None:
        self._job.checker(self._inputs, self._kernel).compare(result)


class _Guarding(TorchDispatchMode):
    """Puts each new tensor between guard bands, and fills an empty one with NaN."""

    def __init__(self, device: torch.device, guard: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device, self._guard = device, guard
        self.allocated: list[tuple[Tensor, GuardBands]] = []

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        made, name = op(*args, **kwargs or {}), op.overloadpacket.__name__
        if name not in _UNWRITTEN + _FILLED or made.device != self._device or not made.numel():
            return made
        bands = GuardBands(made.untyped_storage().nbytes(), self._guard, self._device)
        tensor = bands.inside.view(made.dtype).as_strided(made.shape, made.stride())
        self.allocated.append((tensor, bands))
        if name in _FILLED:
            tensor.copy_(made)
        _wait_for_every_stream(tensor)  # or the filling could overtake work on another stream
        return tensor


@contextmanager
def _failing_as(cause: str) -> Iterator[None]:
    try:
        yield
    except WrongResult as error:
        raise WrongResult(f"{cause} {error}") from None


def _wait_for_every_stream(x: Tensor) -> None:
    if x.is_cuda:
        torch.cuda.synchronize(x.device)


def _bits(x: Tensor) -> Tensor:
    return x.view(getattr(torch, f"int{8 * x.itemsize}"))


def _described(x: object) -> str:
    if not isinstance(x, Tensor):
        return type(x).__name__
    return f"{tuple(x.shape)} {str(x.dtype).removeprefix('torch.')} on {x.device}"


def _keep_one_in_each_row(a: Tensor) -> None:
    a.mul_(a == a.amax(-1, keepdim=True))

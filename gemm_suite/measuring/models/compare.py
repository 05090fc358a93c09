"""One job with torch's layers and with each back end's: checked, then timed in turns."""

import gc
import itertools
import math
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gemm_suite.registry.public import APIS

from ..check import WrongResult
from .steps import Job, Step

CONTENDERS: dict[str, Callable[[nn.Module], nn.Module]] = {
    "torch": lambda model: model,
    **{name: api.patch for name, api in APIS.items()},
}
TOLERANCES = {"loss": 1e-3, "gradients": 0.05, "logits": 0.05, "replayed logits": 0.05}
"""Of the norm of the difference from torch's, as a share of theirs. Both are rounded to bf16."""
_WARM_STEPS, _ROUNDS, _TURN_SECONDS = 3, 12, 0.3
_KINDS_OF_KERNEL = {
    "products": r"^(gemm_|add_partials|nvjet)|cutlass\S*gemm|xmma_gemm|splitKreduce|gemv",
    "our others": "^(epilogue_gradient|pad)$",
}


@dataclass(frozen=True)
class Figures:
    seconds: float
    ratio: float
    """The median of torch's time over this one's, round by round."""
    host_seconds: float
    """Until the host has queued the step's last launch."""
    peak_bytes: int
    error: float
    """The largest that the check found."""


@dataclass
class Entrant:
    step: Step
    peak_bytes: int
    error: float


def prepare(job: Job, compiled: bool, layers: int | None) -> dict[str, Entrant]:
    """Raises WrongResult."""
    torch.compiler.reset()
    entrants = {}
    expected: dict[str, Tensor] = {}
    for name, contend in CONTENDERS.items():
        gc.collect()
        torch.manual_seed(0)
        before = torch.cuda.memory_allocated()
        with torch.device("cuda"):
            model = contend(job.make_model(layers or job.layers))
        if compiled:
            model.compile(fullgraph=True)
        step = job.make_step(model)
        results = step.results()
        kept = 0 if expected else sum(x.untyped_storage().nbytes() for x in results.values())
        error = check(name, results, expected := expected or results)
        del results
        for _ in range(_WARM_STEPS):
            step.run()
        torch.cuda.reset_peak_memory_stats()
        step.run()
        entrants[name] = Entrant(step, torch.cuda.max_memory_allocated() - before - kept, error)
    return entrants


def check(name: str, results: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> float:
    errors = {}
    for what, wanted in expected.items():
        difference, size = (x.norm(dtype=torch.float32) for x in (results[what] - wanted, wanted))
        errors[what] = float(difference / size)
        if not errors[what] <= TOLERANCES[what]:  # written so that NaN is wrong
            raise WrongResult(
                f"{name}: an error of {errors[what]:.2g} in the {what}, against torch"
            )
    return max(errors.values())


def time_in_turns(entrants: Mapping[str, Entrant]) -> dict[str, Figures]:
    steps = math.ceil(_TURN_SECONDS / _time(entrants["torch"].step, 1)[0])
    turns: dict[str, list[tuple[float, float]]] = {name: [] for name in entrants}
    for order in itertools.islice(itertools.cycle(itertools.permutations(entrants)), _ROUNDS):
        for name in order:
            turns[name].append(_time(entrants[name].step, steps))
    return {
        name: Figures(
            statistics.median(seconds for seconds, _ in turns[name]),
            statistics.median(
                a[0] / b[0] for a, b in zip(turns["torch"], turns[name], strict=True)
            ),
            statistics.median(host for _, host in turns[name]),
            entrant.peak_bytes,
            entrant.error,
        )
        for name, entrant in entrants.items()
    }


def _time(step: Step, steps: int) -> tuple[float, float]:
    """The mean step, and the host's part. It waits after each, as reading a loss or token does."""
    torch.cuda.synchronize()
    start, host = time.perf_counter(), 0.0
    for _ in range(steps):
        host -= time.perf_counter()
        step.run()
        host += time.perf_counter()
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps, host / steps


def seconds_by_kind(step: Step) -> dict[str, float]:
    """Of the GPU, in one step."""
    totals = dict.fromkeys([*_KINDS_OF_KERNEL, "the rest"], 0.0)
    for name, seconds in kernel_seconds(step).items():
        kinds = (kind for kind, words in _KINDS_OF_KERNEL.items() if re.search(words, name))
        totals[next(kinds, "the rest")] += seconds
    return totals


def kernel_seconds(step: Step) -> dict[str, float]:
    """By name. With PDL a kernel starts early, so it is charged only from the end of the last."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step.run()
        torch.cuda.synchronize()
    events = (x for x in profile.events() or () if x.device_type.name == "CUDA")
    seconds: defaultdict[str, float] = defaultdict(float)
    busy_until = -math.inf
    for event in sorted(events, key=lambda x: x.time_range.end):
        span = event.time_range
        seconds[event.name] += (span.end - max(span.start, busy_until)) / 1e6
        busy_until = span.end
    return seconds

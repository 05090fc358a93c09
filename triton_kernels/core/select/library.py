"""The kernels behind one back end's public functions, and the choice among them."""

import operator
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

from ..plan import Config, Kernel, Plan
from ..problem import Device, Problem
from .copies import Pads, possible_pads, staged, with_copies
from .model import CostModel

SMALLEST_SPLIT_PRECISION = (32, 32, 512)
"""Narrower terms would be mostly padding. With a shorter K, the tensor cores' truncation can err
more than the CUDA cores' rounding.
"""


class Route(NamedTuple):
    kernel: Kernel
    precisions: tuple[str, ...] = ("ieee", "split")
    smallest: tuple[int, int, int] = (0, 0, 0)
    """M, N and K."""

    def serves(self, problem: Problem, precision: str) -> bool:
        is_large_enough = all(map(operator.ge, (problem.m, problem.n, problem.k), self.smallest))
        return (
            precision in self.precisions
            and problem.a.dtype in self.kernel.dtypes
            and is_large_enough
        )


class Derivative(NamedTuple):
    apply: Callable[[torch.Tensor, torch.Tensor], Any]
    """To the incoming gradient and the preactivation."""
    takes_result: bool = False
    """In place of the preactivation, which then need not be kept."""


class _Prediction(NamedTuple):
    microseconds: float
    kernel: Kernel
    config: Config
    pads: Pads = ()


@dataclass(frozen=True)
class Library:
    routes: Sequence[Route]
    """In order of preference."""
    pad: Kernel
    transpose: Kernel
    derivatives: Mapping[str, Derivative]
    """Of the activations that the kernels know."""
    _warned_of: set[str] = field(default_factory=set, repr=False, compare=False)

    def choose(
        self, problem: Problem, device: Device, precision: str = "ieee", *, will_run: bool
    ) -> Plan:
        """As `select`, among the kernels that the installed compiler can build."""
        plan = self.select(problem, device, precision)
        if not (reason := plan.kernel.why_broken(plan, will_run)):
            return plan
        fault = f"{plan.kernel.name}: {reason}"
        others = replace(self, routes=[x for x in self.routes if x.kernel is not plan.kernel])
        try:
            slower = others.choose(problem, device, precision, will_run=will_run)
        except ValueError as error:
            raise ValueError(f"{fault}; {error}") from None
        if plan.kernel.name not in self._warned_of:
            warnings.warn(
                f"{fault}. Falling back on a slower kernel.", RuntimeWarning, stacklevel=2
            )
            self._warned_of.add(plan.kernel.name)
        return replace(slower, fallback="; ".join(filter(None, (fault, slower.fallback))))

    def select(self, problem: Problem, device: Device, precision: str = "ieee") -> Plan:
        """For a non-empty product in any layout. Takes the first route that can do it, or if the
        cost model knows that one, the fastest of those that it knows, with the padding that pays.
        """
        if problem.a.dtype != torch.float32:
            precision = "ieee"
        refusal = "no kernel takes these inputs"
        predictions: list[_Prediction] = []
        for kernel in (route.kernel for route in self.routes if route.serves(problem, precision)):
            try:
                if isinstance(kernel.choose_config, CostModel):
                    predictions += _predictions(kernel, kernel.choose_config, problem, device)
                elif not predictions:
                    return self.plan(kernel, problem, device)
            except ValueError as error:
                refusal = str(error)
        if not predictions:
            raise ValueError(refusal)  # the last route's, which is the most portable
        _, kernel, config, pads = min(predictions, key=lambda prediction: prediction.microseconds)
        return self.plan(kernel, problem, device, config, pads)

    def plan(
        self,
        kernel: Kernel,
        problem: Problem,
        device: Device,
        config: Config | None = None,
        pads: Pads = (),
    ) -> Plan:
        """With the copies that this kernel needs, and those in `pads`."""
        return with_copies(
            kernel.plan(staged(problem, kernel.needs, pads), device, config), problem, self.pad
        )


def _predictions(
    kernel: Kernel, model: CostModel, problem: Problem, device: Device
) -> Iterator[_Prediction]:
    plain = kernel.needs.accept(staged(problem, kernel.needs), device)
    unpadded, config = model.best(plain, device)
    yield _Prediction(unpadded, kernel, config)
    for pads in filter(any, possible_pads(plain)):
        if (copying := model.padding(plain, pads, device)) < unpadded / 2:  # the most it can save
            multiplying, config = model.best(staged(problem, kernel.needs, pads), device)
            yield _Prediction(copying + multiplying, kernel, config, pads)

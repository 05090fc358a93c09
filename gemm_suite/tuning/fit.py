"""Fits the cost model's prices to timings, and scores its choices."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from scipy.optimize import minimize

from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.core.select.correction import Correction, load_correction
from gemm_suite.triton_kernels.core.select.cost import Prices, copy_microseconds
from gemm_suite.triton_kernels.core.select.warp_cost import WarpPrices, WarpWork
from gemm_suite.triton_kernels.core.select.work import Copies, Work

from .fit_correction import fit_correction

_ITERATIONS = 300
_TOLERATED_ERROR = 0.02
_SOFTNESS = 0.015  # of the choice, so that its regret has a gradient
_PULL_TO_START = 1e-3  # for the prices that few samples depend on
_PULL_TOGETHER = 1e-2  # the kernels run on the same hardware
_COPYING = ("copy_launch", "cached_copy", "uncached_copy")  # the same before any kernel
_NO_COPIES = Copies(0, 0, 0)
_FOLDS = 5


class Observation(NamedTuple):
    kernel: str
    chooser: Hashable
    """It chooses one of the observations that share this and the problem: a contest."""
    problem: Problem
    work: Work | WarpWork
    microseconds: float
    copies: Copies = _NO_COPIES
    features: tuple[float, ...] = ()
    """For the correction, if its kernel has one."""

    def factor(self, correction: Correction | None) -> float:
        """By default, that of the library's correction."""
        return (correction or load_correction()).factor(self.features) if self.features else 1.0

    def predicted(self, prices: Mapping[str, Any], correction: Correction | None = None) -> float:
        own = prices[self.kernel]
        multiplying = own.microseconds(self.work) * self.factor(correction)
        return float(multiplying + copy_microseconds(self.copies, own))


class Score(NamedTuple):
    median_error: float
    mean_regret: float
    """How much longer the chosen config took than the fastest that was measured."""
    worst_regret: float


def fit(
    seen: Sequence[Observation],
    starts: Mapping[str, Any] | None = None,
    correction: Correction | None = None,
) -> dict[str, Any]:
    """Prices by kernel. They are to predict times, and above all which config is fastest."""
    fitted: dict[str, Any] = {}
    with _one_thread():
        for work, kind in ((Work, Prices), (WarpWork, WarpPrices)):
            if own := [each for each in seen if isinstance(each.work, work)]:
                fitted |= _fit_one_model(own, kind, starts or {}, correction)
    return fitted


def fit_afresh(seen: Sequence[Observation]) -> tuple[dict[str, Any], Correction | None]:
    """Prices, and then a correction of those, if any of the kernels has one."""
    prices = fit(seen, correction=Correction())
    if not (own := [each for each in seen if each.features]):
        return prices, None
    priced = torch.tensor(
        [x._replace(copies=_NO_COPIES).predicted(prices, Correction()) for x in own]
    )
    copying = torch.tensor([copy_microseconds(x.copies, prices[x.kernel]) for x in own])
    loss_of = _loss_on(own)
    with _one_thread():
        return prices, fit_correction(
            [x.features for x in own], priced, lambda times: loss_of((times + copying).double())
        )


@contextmanager
def _one_thread() -> Iterator[None]:
    """On tensors so small, more only wait for each other and for scipy's."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _fit_one_model(
    seen: Sequence[Observation], kind: Any, starts: Mapping[str, Any], correction: Correction | None
) -> dict[str, Any]:
    kernels = sorted({each.kernel for each in seen})
    is_kernel = torch.tensor([[each.kernel == name for each in seen] for name in kernels]).double()
    work = type(seen[0].work)(*torch.tensor([each.work for each in seen]).double().T.contiguous())
    copies = Copies(*torch.tensor([each.copies for each in seen]).double().T)
    loss_of, factors = _loss_on(seen), torch.tensor([each.factor(correction) for each in seen])
    start = torch.tensor([starts.get(name, kind()) for name in kernels]).double().log().T
    may_differ = torch.tensor([[name not in _COPYING] for name in kind._fields])

    def prices_at(shifts: torch.Tensor) -> torch.Tensor:
        """The first column moves every kernel's prices. Logarithms keep them positive."""
        return (start + shifts[:, :1] + shifts[:, 1:] * may_differ).exp()

    def objective(point: Any, regret_weight: float) -> tuple[float, Any]:
        shifts = torch.tensor(point).view(len(start), -1).requires_grad_()
        prices = kind(*prices_at(shifts) @ is_kernel)
        error, regret = loss_of(
            prices.microseconds(work) * factors + copy_microseconds(copies, prices)
        )
        pull = _PULL_TO_START * shifts[:, :1].square() + _PULL_TOGETHER * shifts[:, 1:].square()
        loss = error + regret_weight * regret + pull.mean()
        return loss.item(), torch.autograd.grad(loss, shifts)[0].flatten().numpy()

    point = start.new_zeros(len(start) * (1 + len(kernels))).numpy()
    for regret_weight in (0.0, 1.0):  # regret has many local minima, so the times come first
        point = minimize(
            objective, point, regret_weight, "L-BFGS-B", True, options={"maxiter": _ITERATIONS}
        ).x
    fitted = prices_at(torch.tensor(point).view(len(start), -1)).T.tolist()
    return {
        name: kind(*(float(f"{x:.4g}") for x in own))
        for name, own in zip(kernels, fitted, strict=True)
    }


def _loss_on(seen: Sequence[Observation]) -> Callable[[Any], tuple[torch.Tensor, torch.Tensor]]:
    """A function from predicted times to their error, and to the regret of choosing by them."""
    numbers = {contest: i for i, contest in enumerate(_contests(seen))}
    contest = torch.tensor([numbers[each.chooser, each.problem] for each in seen])

    def per_contest(values: torch.Tensor, reduction: str) -> torch.Tensor:
        empty = values.new_zeros(len(numbers))
        return empty.scatter_reduce(0, contest, values, reduction, include_self=False)[contest]

    measured = torch.tensor([each.microseconds for each in seen]).double().log()
    regret = measured - per_contest(measured, "amin")
    weight = (-2 * regret).exp()

    def size_of(error: torch.Tensor) -> torch.Tensor:
        return (weight * (error.square() + _TOLERATED_ERROR**2).sqrt()).sum() / weight.sum()

    def loss(times: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        predicted = times.log()
        error = predicted - measured
        # An error that all rivals share changes no choice.
        among_rivals = error - per_contest(weight * error, "sum") / per_contest(weight, "sum")
        odds = ((per_contest(predicted.detach(), "amin") - predicted) / _SOFTNESS).exp()
        expected_regret = (odds / per_contest(odds, "sum") * regret).sum() / len(numbers)
        return size_of(error) / 2 + size_of(among_rivals), expected_regret

    return loss


def score(
    seen: Sequence[Observation], prices: Mapping[str, Any], correction: Correction | None = None
) -> Score:
    return _score({each: each.predicted(prices, correction) for each in seen})


def held_out_score(seen: Sequence[Observation]) -> Score:
    """Each fifth of the problems is predicted by a trial fit to the others."""
    problems = list(dict.fromkeys(each.problem for each in seen))
    predicted: dict[Observation, float] = {}
    for held_out in (set(problems[fold::_FOLDS]) for fold in range(min(_FOLDS, len(problems)))):
        rest = [each for each in seen if each.problem not in held_out]
        if {each.kernel for each in seen} != {each.kernel for each in rest}:
            raise ValueError(
                "each kernel needs samples of several problems, so that one is left out"
            )
        model = fit_afresh(rest)
        predicted |= {x: x.predicted(*model) for x in seen if x.problem in held_out}
    return _score(predicted)


def _score(predicted: Mapping[Observation, float]) -> Score:
    errors = [abs(time / each.microseconds - 1) for each, time in predicted.items()]
    regrets = [
        min(rivals, key=predicted.__getitem__).microseconds / min(x.microseconds for x in rivals)
        - 1
        for rivals in _contests(list(predicted)).values()
    ]
    return Score(statistics.median(errors), statistics.mean(regrets), max(regrets))


def _contests(seen: Sequence[Observation]) -> Mapping[tuple[Hashable, Problem], list[Observation]]:
    contests = defaultdict(list)
    for each in seen:
        contests[each.chooser, each.problem].append(each)
    return contests

"""Fits the cost model's prices to samples, and scores its choices."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import torch

from gemm_suite.triton_kernels.common.cost import Costs, copy_microseconds, microseconds
from gemm_suite.triton_kernels.common.work import Copies, Work

_STEPS = 1000
_TOLERATED_ERROR = 0.02
_SOFTNESS = 0.015  # of the choice, so that its regret has a gradient
_PULL_TO_START = 1e-3  # for the prices that few samples depend on
_PULL_TOGETHER = 1e-2  # the kernels run on the same hardware
_COPYING = ("copy_launch", "cached_copy", "uncached_copy")  # the same before any kernel


class Score(NamedTuple):
    median_error: float
    mean_regret: float
    """How much longer the chosen config took than the fastest that was measured."""
    worst_regret: float


def fit(samples):
    """Prices by kernel. They are to predict times, and above all which config is fastest."""
    kernels = sorted(_grouped(samples, "kernel"))
    is_kernel = torch.tensor([[each.kernel == name for each in samples] for name in kernels])
    work = Work(*torch.tensor([sample.work for sample in samples]).double().T.contiguous())
    copies = Copies(*torch.tensor([sample.copies for sample in samples]).double().T)
    loss_of = _loss_on(samples)

    start = torch.tensor(Costs()).double().log()[:, None]  # logarithms keep prices positive
    common = start.clone().requires_grad_()
    own = start.new_zeros(len(start), len(kernels), requires_grad=True)
    may_differ = torch.tensor([[name not in _COPYING] for name in Costs._fields])
    own.register_hook(lambda gradient: gradient * may_differ)
    optimizer = torch.optim.Adam([{"params": common, "lr": 0.05}, {"params": own, "lr": 0.02}])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for step in range(_STEPS):
        costs = Costs(*(common + own).exp() @ is_kernel.double())
        error, regret = loss_of(microseconds(work, costs) + copy_microseconds(copies, costs))
        pull = _PULL_TO_START * (common - start).square() + _PULL_TOGETHER * own.square()
        optimizer.zero_grad()
        (error + min(1, 2 * step / _STEPS) * regret + pull.mean()).backward()
        optimizer.step()
        schedule.step()
    return {
        name: Costs(*(float(f"{price:.4g}") for price in prices))
        for name, prices in zip(kernels, (common + own).exp().T.tolist(), strict=True)
    }


def _loss_on(samples):
    """A function from predicted times to their error, and to the regret of choosing by them."""
    numbers = {contest: i for i, contest in enumerate(_grouped(samples, "contest"))}
    contest = torch.tensor([numbers[sample.contest] for sample in samples])

    def per_contest(values, reduction):
        empty = values.new_zeros(len(numbers))
        return empty.scatter_reduce(0, contest, values, reduction, include_self=False)[contest]

    measured = torch.tensor([sample.microseconds for sample in samples]).double().log()
    regret = measured - per_contest(measured, "amin")
    weight = (-2 * regret).exp()

    def size_of(error):
        return (weight * (error**2 + _TOLERATED_ERROR**2).sqrt()).sum() / weight.sum()

    def loss(times):
        predicted = times.log()
        error = predicted - measured
        # An error that all rivals share changes no choice.
        among_rivals = error - per_contest(weight * error, "sum") / per_contest(weight, "sum")
        odds = ((per_contest(predicted.detach(), "amin") - predicted) / _SOFTNESS).exp()
        expected_regret = (odds / per_contest(odds, "sum") * regret).sum() / len(numbers)
        return size_of(error) / 2 + size_of(among_rivals), expected_regret

    return loss


def score(samples, prices):
    def predicted(sample):
        return sample.predicted(prices)

    errors = [abs(predicted(sample) / sample.microseconds - 1) for sample in samples]
    regrets = [
        min(rivals, key=predicted).microseconds / min(each.microseconds for each in rivals) - 1
        for rivals in _grouped(samples, "contest").values()
    ]
    return Score(statistics.median(errors), statistics.mean(regrets), max(regrets))


def _grouped(samples, attribute):
    groups = defaultdict(list)
    for sample in samples:
        groups[getattr(sample, attribute)].append(sample)
    return groups

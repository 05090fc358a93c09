"""Fits the cost model's prices to samples, and scores its choices."""

import statistics
from collections import defaultdict
from typing import NamedTuple

import torch

from gemm_suite.triton_kernels.common.cost import Costs, copy_microseconds, microseconds
from gemm_suite.triton_kernels.common.work import Copies, Work

_STEPS = 1500
_TOLERATED_ERROR = 0.02
_SOFTNESS = 0.015  # of the choice, so that its regret has a gradient
_REGRET_WEIGHT = 2.0
_PULL_TO_START = 2e-4  # for the prices that few samples depend on


class Score(NamedTuple):
    median_error: float
    mean_regret: float
    """How much longer the chosen config took than the fastest that was measured."""
    worst_regret: float


def fit(samples):
    """Prices by kernel. They are to predict times, and above all which config is fastest."""
    samples = sorted(samples, key=lambda sample: sample.kernel)
    works = {name: _stacked(members) for name, members in _grouped(samples, "kernel").items()}
    numbers = {contest: i for i, contest in enumerate(_grouped(samples, "contest"))}
    contest = torch.tensor([numbers[sample.contest] for sample in samples])
    measured = torch.tensor([sample.microseconds for sample in samples]).double().log()

    def per_contest(values, reduction):
        empty = values.new_zeros(len(numbers))
        return empty.scatter_reduce(0, contest, values, reduction, include_self=False)[contest]

    regret = measured - per_contest(measured, "amin")
    weight = (-4 * regret).exp()
    start = torch.tensor(Costs()).double().log()
    logs = start.repeat(len(works), 1).requires_grad_()  # so that prices stay positive
    optimizer = torch.optim.Adam([logs], lr=0.04)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for step in range(_STEPS):
        costs = (Costs(*prices) for prices in logs.exp())
        predicted = torch.cat(list(map(_predicted, works.values(), costs))).log()
        error = ((predicted - measured) ** 2 + _TOLERATED_ERROR**2).sqrt()
        odds = ((per_contest(predicted.detach(), "amin") - predicted) / _SOFTNESS).exp()
        expected_regret = (odds / per_contest(odds, "sum") * regret).sum() / len(numbers)
        loss = (weight * error).sum() / weight.sum() + _PULL_TO_START * (
            logs - start
        ).square().mean()
        optimizer.zero_grad()
        (loss + _REGRET_WEIGHT * min(1, 2 * step / _STEPS) * expected_regret).backward()
        optimizer.step()
        schedule.step()
    return {
        name: Costs(*(float(f"{price:.4g}") for price in prices.tolist()))
        for name, prices in zip(works, logs.exp(), strict=True)
    }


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


def _stacked(samples):
    work, copies = zip(*((sample.work, sample.copies) for sample in samples), strict=True)
    return Work(*torch.tensor(work).double().T), Copies(*torch.tensor(copies).double().T)


def _predicted(stacked, costs):
    return microseconds(stacked[0], costs) + copy_microseconds(stacked[1], costs)

"""Fits the network that corrects the cost model."""

from collections.abc import Callable, Sequence

import torch

from gemm_suite.triton_kernels.core.select.correction import Correction

_NETWORKS, _UNITS = 3, 48  # the mean of several small ones chooses better than one of their size
_STEPS, _LEARNING_RATE, _OUTPUT_SCALE = 1500, 0.03, 0.1
_WEIGHT_DECAY, _JITTER = 2e-6, 0.05  # against learning the samples by heart

Loss = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
"""From predicted times to their error, and to the regret of choosing by them."""


def fit_correction(
    features: Sequence[Sequence[float]], priced: torch.Tensor, loss_of: Loss
) -> Correction:
    """`priced` are the times before it."""
    inputs = torch.tensor(features)
    networks = [_train(inputs, priced, loss_of, seed) for seed in range(_NETWORKS)]
    hidden, output = map(torch.cat, zip(*networks, strict=True))
    return Correction(list(map(_rounded, hidden)), _rounded(output / _NETWORKS))


def _train(
    inputs: torch.Tensor, priced: torch.Tensor, loss_of: Loss, seed: int
) -> tuple[torch.Tensor, torch.Tensor]:
    generator = torch.Generator().manual_seed(seed)

    def noise(scale: float, *shape: int) -> torch.Tensor:
        return scale * torch.randn(shape, generator=generator)

    hidden, output = noise(0.15, inputs.shape[1], _UNITS), noise(0.05, _UNITS)
    optimizer = torch.optim.Adam([hidden.requires_grad_(), output.requires_grad_()], _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for step in range(_STEPS):
        units = ((inputs + noise(_JITTER, *inputs.shape)) @ hidden).tanh()
        error, regret = loss_of(priced * (_OUTPUT_SCALE * units @ output).exp())
        loss = error + _WEIGHT_DECAY * (hidden.square().sum() + output.square().sum())
        optimizer.zero_grad()
        torch.autograd.backward(loss + regret * (step > _STEPS // 3))  # the times come first
        optimizer.step()
        schedule.step()
    return hidden.T, _OUTPUT_SCALE * output


def _rounded(weights: torch.Tensor) -> list[float]:
    return [round(x, 4) for x in weights.tolist()]

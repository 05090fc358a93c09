"""Fits the network that corrects the cost model."""

from collections.abc import Callable, Sequence

import torch

from gemm_suite.triton_kernels.core.select.correction import Correction

_UNITS, _STEPS, _LEARNING_RATE = 32, 1000, 0.03
_OUTPUT_SCALE = 0.1
_WEIGHT_DECAY, _JITTER = 1.6e-5, 0.05  # against learning the samples by heart
_REGRET_WEIGHT = 0.4


def fit_correction(
    features: Sequence[Sequence[float]],
    priced: torch.Tensor,
    loss_of: Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]],
) -> Correction:
    """`priced` are the times before it. `loss_of` gives any times' error and regret."""
    inputs, generator = torch.tensor(features), torch.Generator().manual_seed(0)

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
        torch.autograd.backward(loss + _REGRET_WEIGHT * regret * (step > _STEPS // 3))
        optimizer.step()
        schedule.step()
    return Correction([_rounded(x) for x in hidden.T], _rounded(_OUTPUT_SCALE * output))


def _rounded(weights: torch.Tensor) -> list[float]:
    return [round(x, 4) for x in weights.tolist()]

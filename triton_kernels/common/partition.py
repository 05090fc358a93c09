"""The ways to divide a product among blocks."""

import torch

from .config import Config
from .device import Device
from .layout import aligned_length
from .problem import Problem


class Partition:
    """One block for each tile, in whole clusters."""

    def blocks(self, problem: Problem, config: Config, device: Device) -> int:
        return config.tile_count(problem.m, problem.n)

    def workspace(
        self, problem: Problem, config: Config, device: Device, out: torch.Tensor
    ) -> tuple[torch.Tensor | int, ...]:
        """A kernel's last arguments. Each call has its own, so streams cannot race for them."""
        return ()


class Persistent(Partition):
    """One block for each SM, in whole clusters."""

    def blocks(self, problem: Problem, config: Config, device: Device) -> int:
        sms = device.sm_count - device.sm_count % config.cluster
        return min(super().blocks(problem, config, device), sms)


class SplitK(Partition):
    """One block for each range of K of each tile."""

    def blocks(self, problem: Problem, config: Config, device: Device) -> int:
        return config.tile_count(problem.m, problem.n) * self._splits(problem, config, device)

    def workspace(
        self, problem: Problem, config: Config, device: Device, out: torch.Tensor
    ) -> tuple[torch.Tensor | int, ...]:
        """Each range's partial sums, with aligned rows."""
        splits, pitch = (
            self._splits(problem, config, device),
            aligned_length(problem.n, torch.float32),
        )
        return (out.new_empty(splits, problem.m, pitch, dtype=torch.float32),)

    def _splits(self, problem: Problem, config: Config, device: Device) -> int:
        # Two even where one would fill the GPU, or the benchmark would not show what a split costs.
        wanted = max(2, device.sm_count // config.tile_count(problem.m, problem.n))
        return min(wanted, config.step_count(problem))


class StreamK(Partition):
    """One block for each SM. They share the steps of the tiles that don't fill a wave."""

    # A handover costs about as much as several steps, and one block adds up all of a tile's.
    _MIN_STEPS = 8
    _MAX_BLOCKS_PER_TILE = 4

    def blocks(self, problem: Problem, config: Config, device: Device) -> int:
        return device.sm_count

    def workspace(
        self, problem: Problem, config: Config, device: Device, out: torch.Tensor
    ) -> tuple[torch.Tensor | int, ...]:
        """A tile of sums for each block that shares, a flag for each of its warps, their count."""
        leftover = config.tile_count(problem.m, problem.n) % device.sm_count
        per_tile = min(config.step_count(problem) // self._MIN_STEPS, self._MAX_BLOCKS_PER_TILE)
        sharers = min(max(leftover * per_tile, leftover, 1), device.sm_count)
        sums = out.new_empty(sharers, config.bm * config.bn, dtype=torch.float32)
        return sums, out.new_zeros(sharers, config.warps, dtype=torch.int32), sharers

"""The ways to divide a product among blocks."""

from dataclasses import dataclass
from typing import Any

import torch

from .config import Config, ceil_div
from .device import Device
from .layout import aligned_length, new_matrix
from .problem import Problem


class Partition:
    """One block for each tile, in whole clusters, and for each of its ranges of K."""

    def blocks(self, problem: Problem, config: Config, device: Device) -> int:
        return config.tile_count(problem.m, problem.n) * config.splits

    def workspace(
        self, problem: Problem, config: Config, device: Device, out: torch.Tensor
    ) -> tuple[torch.Tensor | int, ...]:
        """A kernel's last arguments. Each call has its own, so streams cannot race for them."""
        return ()


class Persistent(Partition):
    """At most one block for each SM, in whole clusters."""

    def blocks(self, problem: Problem, config: Config, device: Device) -> int:
        tiles, sms = (
            super().blocks(problem, config, device),
            device.sms_for_clusters_of(config.cluster),
        )
        if problem.m <= config.bm < 128:  # bound by DRAM, which every SM helps to keep busy
            return min(tiles, sms)
        # More would finish no sooner, and even waves share more of their slabs through the L2.
        return ceil_div(tiles // config.cluster, ceil_div(tiles, sms)) * config.cluster


@dataclass(frozen=True)
class SplitK(Partition):
    """The workspace is each range's partial sums, with aligned rows."""

    stores_one_range: bool = False
    """With one range the kernel stores the result itself."""

    def workspace(
        self, problem: Problem, config: Config, device: Device, out: torch.Tensor
    ) -> tuple[torch.Tensor | int, ...]:
        if self.stores_one_range and config.splits == 1:
            return ()
        pitch = aligned_length(problem.n, torch.float32)
        return (out.new_empty(config.splits, problem.m, pitch, dtype=torch.float32),)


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


class Terms(Persistent):
    """For split precision: the workspace is three bf16 terms of A and of B, laid out like them."""

    def workspace(
        self, problem: Problem, config: Config, device: Device, out: torch.Tensor
    ) -> tuple[torch.Tensor | int, ...]:
        a = problem.m, problem.k, torch.bfloat16, problem.a_transposed
        b = problem.k, problem.n, torch.bfloat16, problem.b_transposed
        return tuple(new_matrix(out, *form, padded=True) for form in (a, a, a, b, b, b))

    @staticmethod
    def by_operand(call: Any) -> list[tuple[tuple[torch.Tensor, ...], bool]]:
        """A and then B: the operand and its terms from low to high, and whether transposed."""
        return [
            ((call.a, *call.workspace[:3]), call.problem.a_transposed),
            ((call.b, *call.workspace[3:]), call.problem.b_transposed),
        ]

    @staticmethod
    def by_size(call: Any) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """From low to high: the terms of A and of B."""
        return list(zip(call.workspace[:3], call.workspace[3:], strict=True))

"""What kernels need to know about a GPU, and making one current."""

import functools
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

GPC_SMS = 16
"""In a graphics processing cluster (GPC), whose SMs share a path to the L2."""
_TENSOR_CORE_FMAS = {80: 1024, 90: 2048, 100: 2048, 103: 2048}
"""Per SM and cycle, where that is not 512. With fp32 sums, a GeForce card does half."""


@dataclass(frozen=True)
class Device:
    """Plain numbers, so that kernels can be planned and compiled for a GPU that isn't there."""

    capability: int
    """Compute capability as in `sm_90`: 90."""
    sm_count: int
    shared_bytes: int
    """The most shared memory that one block can have."""
    memory_bandwidth: float = 3.35e12
    """In bytes per second. This default and the next two are an H100's."""
    tensor_core_fmas: float = 2048 * 1.98e9
    """This and the next: per SM and second. Here of 16-bit inputs, with fp32 sums."""
    cuda_core_fmas: float = 128 * 1.98e9
    name: str = ""
    """Of a real GPU, which may have prices of its own."""

    def sms_for_clusters_of(self, blocks: int) -> int:
        """A cluster must fit in one GPC. How large those are differs from card to card, so
        beyond pairs this is a cautious estimate.
        """
        if blocks <= 2:
            return max(self.sm_count - self.sm_count % blocks, blocks)
        in_gpc = GPC_SMS - GPC_SMS % blocks
        usable = self.sm_count * 10 // 11 * in_gpc // GPC_SMS
        return max(usable - usable % blocks, blocks)

    @property
    def arch(self) -> str:
        """The compiler's target. wgmma exists only in Hopper's own variant, `sm_90a`."""
        return "sm_90a" if self.capability == 90 else f"sm_{self.capability}"


@functools.cache
def describe_device(device: torch.device) -> Device:
    properties: Any = torch.cuda.get_device_properties(device)  # torch's stubs lack a field
    capability, clock = 10 * properties.major + properties.minor, 1e3 * properties.clock_rate
    per_cycle = _TENSOR_CORE_FMAS.get(capability, 512) / (1 + ("GeForce" in properties.name))
    return Device(
        capability=capability,
        sm_count=properties.multi_processor_count,
        shared_bytes=properties.shared_memory_per_block_optin,
        # Two transfers a cycle. The clock is in kHz and the width in bits.
        memory_bandwidth=2e3 * properties.memory_clock_rate * properties.memory_bus_width / 8,
        tensor_core_fmas=per_cycle * clock,
        cuda_core_fmas=(64 if capability <= 80 else 128) * clock,
        name=properties.name,
    )


_thread = threading.local()


def primary_context(device: torch.device) -> AbstractContextManager[object]:
    """Makes torch's context for `device` current, for calls that go straight to the driver."""
    # A new thread has no context, and torch's guard binds none unless it changes device.
    if not getattr(_thread, "has_context", False):
        with torch.cuda.device(device):
            torch.cuda.set_device(device)
        _thread.has_context = True
    return torch.cuda.device(device.index)

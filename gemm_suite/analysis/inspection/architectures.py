"""The GPUs that kernels can be compiled for, and how many blocks one of their SMs holds."""

from dataclasses import dataclass, replace

from gemm_suite.triton_kernels.core.problem import Device, ceil_div

_WARP = 32
_SCHEDULERS = 4
_REGISTERS_PER_SCHEDULER = 16384
_REGISTER_GRAIN = 256


@dataclass(frozen=True)
class Architecture:
    device: Device
    """A typical part. Its SM count and speeds can change the tiles that a stage chooses."""
    max_warps: int
    max_blocks: int

    @property
    def reserved_shared_bytes(self) -> int:
        """What the driver keeps for itself in each block."""
        return 1024 if self.device.capability >= 80 else 0

    def block_limits(self, threads: int, registers: int, shared_bytes: int) -> dict[str, int]:
        """The blocks per SM that each resource allows. The smallest holds."""
        warps = ceil_div(threads, _WARP)
        # A warp's registers all come from its own scheduler's file.
        warp_registers = _round_up(registers * _WARP, _REGISTER_GRAIN)
        limits = {
            "registers": _REGISTERS_PER_SCHEDULER // warp_registers * _SCHEDULERS // warps,
            "warps": self.max_warps // warps,
            "block slots": self.max_blocks,
        }
        grain = 128 if self.device.capability >= 80 else 256
        if taken := _round_up(shared_bytes + self.reserved_shared_bytes, grain):
            in_sm = self.device.shared_bytes + self.reserved_shared_bytes
            limits["shared memory"] = in_sm // taken
        return limits


def _round_up(size: int, grain: int) -> int:
    return ceil_div(size, grain) * grain


H100 = Device(90, sm_count=132, shared_bytes=227 * 1024)
ARCHITECTURES = {
    device.capability: Architecture(device, max_warps, max_blocks)
    for device, max_warps, max_blocks in (
        (Device(75, 40, 64 * 1024, 0.32e12, 512 * 1.59e9, 64 * 1.59e9), 32, 16),
        (Device(80, 108, 163 * 1024, 2.04e12, 1024 * 1.41e9, 64 * 1.41e9), 64, 32),
        (Device(86, 84, 99 * 1024, 1.01e12, 256 * 1.86e9, 128 * 1.86e9), 48, 16),
        (Device(89, 128, 99 * 1024, 1.01e12, 256 * 2.52e9, 128 * 2.52e9), 48, 24),
        (H100, 64, 32),
        (Device(100, 148, 227 * 1024, 7.7e12), 64, 32),
        (Device(120, 170, 99 * 1024, 1.79e12, 256 * 2.41e9, 128 * 2.41e9), 48, 24),
    )
}
DEVICES = [architecture.device for architecture in ARCHITECTURES.values()]


def architecture_of(device: Device) -> Architecture:
    """One that is not listed gets the limits of the nearest older one."""
    nearest = max((known for known in ARCHITECTURES if known <= device.capability), default=75)
    return replace(ARCHITECTURES[nearest], device=device)

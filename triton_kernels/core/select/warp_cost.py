"""The cost model for kernels in which every warp both loads and multiplies, and blocks share an SM.

Like Hopper's, it is plain arithmetic, which also fits tensors.
"""

from typing import NamedTuple

from ..plan import Config
from ..problem import LINE, Device, Problem, ceil_div
from .cost import slowest
from .warp_tiles import warp_tile

_SCHEDULERS = 4
_SHARED_BYTES_PER_US = 128 * 1750  # of one SM
_LOADED_BYTES_PER_US = 32 * 1750
_STEADY_US = 1.0
_L2_BYTES = 25e6  # that last from one wave to the next, for each 3 TB/s of DRAM's bandwidth


class WarpWork(NamedTuple):
    """Times are in microseconds at the GPU's peak, for one block and one step."""

    rounds: float
    """In which the busiest SM takes its blocks."""
    together: float
    """Blocks on that SM in one round."""
    busy: float
    steps: float
    ahead: float
    """Steps under way."""
    half_lines: float
    """The part of `loading` in pieces shorter than a cache line."""
    wide: float
    """The loading that an SM has under way beyond what hides the latency."""
    multiplying: float
    reading: float
    """From shared memory."""
    loading: float
    off_line: float
    """The part of that whose rows start inside a cache line."""
    serial: float
    """How much longer than all of an SM's schedulers those of a block's warps would take."""
    k_major_b: float
    storing: float
    """A block's results, once."""
    read_us: float
    """This and the next three: for all blocks' bytes to pass once at DRAM's full rate."""
    reread_us: float
    write_us: float
    partials_us: float
    short_reads: float
    """A line over the length of the pieces in which the larger operand is read."""
    splits: float
    is_split: float


class WarpPrices(NamedTuple):
    """The defaults are where calibration starts."""

    launch: float = 1.5
    start: float = 0.5
    multiplying: float = 1.4
    reading: float = 1.0
    k_major_b: float = 0.05
    issuing: float = 0.02
    """What a load takes from the multiplying."""
    loading: float = 0.6
    crowded_l2: float = 0.4
    off_line: float = 0.3
    half_lines: float = 0.2
    filling: float = 0.2
    crowded_ring: float = 0.02
    barrier: float = 0.005
    step: float = 0.05
    serial_multiplying: float = 1.5
    serial_reading: float = 0.5
    serial_loading: float = 0.2
    latency: float = 0.8
    storing: float = 0.5
    serial_storing: float = 0.5
    read: float = 1.08
    short_reads: float = 0.05
    reread: float = 0.3
    write: float = 0.7
    split: float = 1.8
    each_split: float = 0.02
    partials: float = 1.0
    copy_launch: float = 1.6
    cached_copy: float = 2.0
    uncached_copy: float = 2.4

    def microseconds(self, w: WarpWork) -> float:
        reading = w.reading * (1 + self.k_major_b * w.k_major_b)
        loading = w.loading + self.off_line * w.off_line + self.half_lines * w.half_lines
        loading = loading * (1 + self.crowded_ring * w.wide)
        shared_by_blocks = slowest(
            4,
            self.multiplying * w.multiplying + self.issuing * loading + self.barrier,
            self.reading * reading,
            (self.loading + self.crowded_l2 * w.busy) * loading,
        )
        alone = self.serial_multiplying * w.multiplying + self.serial_reading * reading
        alone = self.step + (alone + self.serial_loading * loading) * w.serial
        step = slowest(8, shared_by_blocks * w.together, alone, self.latency / w.ahead)
        ends = self.start + self.filling * w.ahead * loading * w.serial
        ends = ends + w.storing * (self.storing * w.together + self.serial_storing * w.serial)

        read = (self.read + self.short_reads * w.short_reads) * w.read_us
        dram = read + self.reread * w.reread_us + self.write * w.write_us
        split_k = w.is_split * (self.split + self.each_split * w.splits)
        main = slowest(4, w.rounds * w.steps * step, dram) + w.rounds * ends
        return self.launch + main + split_k + self.partials * w.partials_us


class Loop(NamedTuple):
    """What the count must know about a kernel's main loop."""

    on_tensor_cores: bool = False
    has_square_warps: bool = True
    stages_in_registers: int = 0
    """Triton's last is."""


def warp_work(problem: Problem, config: Config, device: Device, loop: Loop) -> WarpWork:
    (m, n, k), (a, b), size = (problem.m, problem.n, problem.k), problem.inputs, problem.itemsize
    bm, bn, bk, warps, splits = config.bm, config.bn, config.bk, config.warps, config.splits
    on_tensor_cores, team = loop.on_tensor_cores, warps // config.slices
    wm, wn = warp_tile(bm, bn, team, loop.has_square_warps)
    slots = max(2, config.stages - loop.stages_in_registers)
    tiles, us_per_byte = config.tile_count(problem), 1e6 / device.memory_bandwidth

    registers = min(bm * bn // (32 * team) + (wm + wn if on_tensor_cores else 48) + 32, 255)
    by_memory = (device.shared_bytes + 1024) // (slots * (bm + bn) * bk * size + 1024)
    resident = max(1, min(by_memory, 2048 // registers // warps, 16))
    on_sm = ceil_div(tiles * splits, device.sm_count)
    rounds = ceil_div(on_sm, resident)

    of_a, of_b = (x * bk * size / _LOADED_BYTES_PER_US for x in (min(m, bm), min(n, bn)))
    waves = max(1, tiles / (resident * device.sm_count))
    down = min(ceil_div(m, bm), max(config.group_m, tiles / waves / ceil_div(n, bn)))
    wave_rows = down * bm + tiles / waves / down * bn
    forgotten = min(1, wave_rows * k * size / (_L2_BYTES * device.memory_bandwidth / 3e12))
    piece = (bk if b.transposed else bn) if n >= m else (bm if a.transposed else bk)
    rate = device.tensor_core_fmas if on_tensor_cores else device.cuda_core_fmas
    return WarpWork(
        rounds=rounds,
        together=on_sm / rounds,
        busy=tiles * splits / (on_sm * device.sm_count),
        steps=ceil_div(ceil_div(k, bk), splits),
        ahead=config.stages - 1,
        half_lines=(of_a * (not a.transposed) + of_b * b.transposed) * (bk * size < LINE),
        wide=max(0, (of_a + of_b) * (config.stages - 1) * on_sm / rounds - _STEADY_US),
        multiplying=bm * bn * bk * 1e6 / rate,
        reading=(team * (wm + wn) + bm + bn) * bk * size / _SHARED_BYTES_PER_US,
        loading=of_a + of_b,
        off_line=of_a * (1 - a.alignment / LINE) + of_b * (1 - b.alignment / LINE),
        serial=max(1, _SCHEDULERS / warps),
        k_major_b=b.transposed,
        storing=min(m, bm) * bn * (4 if splits > 1 else size) / _LOADED_BYTES_PER_US
        + (config.slices - 1) * bm * bn * 2 * 4 / _SHARED_BYTES_PER_US,
        read_us=(m + n) * k * size * us_per_byte,
        reread_us=(waves > 1)
        * max(0, waves * wave_rows - m - n)
        * forgotten
        * k
        * size
        * us_per_byte,
        write_us=m * n * problem.c.dtype.itemsize * us_per_byte,
        partials_us=(splits > 1) * splits * m * n * 4 * us_per_byte,
        short_reads=LINE / (piece * size),
        splits=splits,
        is_split=splits > 1,
    )

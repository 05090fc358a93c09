"""The cost model: how long a Hopper kernel takes, from its waves, its bytes and its tiles.

It is plain arithmetic, so that the same lines predict one float and, in calibration, fit tensors.
"""

from typing import NamedTuple

from .work import Copies, Work


class Costs(NamedTuple):
    """One kernel's prices for `Work`, in microseconds where they are times. The defaults are where
    calibration starts.
    """

    launch: float = 1.5
    whole_sm: float = 0.3
    cluster: float = 0.1
    products: float = 0.52
    power: float = 0.15
    """The clock falls as more SMs work."""
    two_parts: float = 0.02
    operand_reads: float = 0.25
    slab: float = 0.15
    requests: float = 0.3
    l2: float = 0.48
    b_weight: float = 1.0
    off_line: float = 0.35
    off_sector: float = 0.8
    shares_a: float = 0.01
    shares_b: float = 0.01
    step: float = 0.05
    step_depth: float = 0.05
    latency: float = 0.8
    energy: float = 0.04
    crowding: float = 0.3
    tile: float = 0.2
    epilogue: float = 0.3
    last_epilogue: float = 1.0
    last_stores: float = 1.0
    stores_off_sector: float = 0.2
    read: float = 1.05
    short_reads: float = 0.02
    read_misalignment: float = 0.05
    write: float = 0.7
    split: float = 0.8
    each_split: float = 0.02
    split_sums: float = 1.0
    partials: float = 0.5
    step_overlap: float = 8.0
    memory_overlap: float = 5.0
    copy_launch: float = 1.3
    cached_copy: float = 1.0
    uncached_copy: float = 2.2


def microseconds(w: Work, c: Costs) -> float:
    misalignment = c.off_line * w.off_line + c.off_sector * w.off_sector
    loaded = (w.loaded_a + c.b_weight * w.loaded_b) * (1 + misalignment)
    step = _slowest(
        c.step_overlap,
        c.products * w.products * (1 + c.power * w.busy + c.two_parts * w.has_two_parts),
        c.operand_reads * w.operand_reads + c.slab * w.slab,
        c.requests * loaded,
        c.l2 * loaded * w.busy,
        c.step + c.step_depth * w.depth,
        c.latency / w.in_flight,
    )
    step = step + c.energy * loaded * w.busy + c.shares_a * w.shares_a + c.shares_b * w.shares_b
    step = step * (1 + c.crowding * w.is_crowded)

    stores = 1 + c.stores_off_sector * w.stores_off_sector
    loops = w.waves * w.steps * step + (w.waves - 1) * (c.tile + c.epilogue * w.sums * stores)
    reads = c.read + c.short_reads / w.run + c.read_misalignment * misalignment
    dram = reads * w.read_us + c.write * w.write_us * stores
    start = c.launch + c.whole_sm * w.takes_whole_sm + c.cluster * w.cluster
    end = c.last_epilogue * w.sums + c.last_stores * w.stored * w.busy * stores
    adding = c.split + c.each_split * w.splits + c.split_sums * w.stored * w.waves
    reduction = w.is_split * adding + c.partials * w.partials_us
    return start + _slowest(c.memory_overlap, loops, dram) + end + reduction


def copy_microseconds(copies: Copies, c: Costs) -> float:
    moving = c.cached_copy * copies.cached_us + c.uncached_copy * copies.uncached_us
    return c.copy_launch * copies.launches + moving


def _slowest(overlap: float, *times: float) -> float:
    """A little more than the longest: limits that are close get in each other's way."""
    total: float = sum([time**overlap for time in times]) ** (1 / overlap)
    return total

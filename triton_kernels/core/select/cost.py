"""The cost model: how long a Hopper kernel takes, from its waves, its bytes and its tiles.

It is plain arithmetic, so that the same lines predict one float and, in calibration, fit tensors.
"""

from typing import NamedTuple

from .work import Copies, Work

STEP_OVERLAP = 6
MEMORY_OVERLAP = 4


class Prices(NamedTuple):
    """One kernel's prices for `Work`, in microseconds where they are times. The defaults are where
    calibration starts.
    """

    launch: float = 1.3
    no_pdl: float = 1.0
    holding_back: float = 0.6
    late_start: float = 0.4
    late_cluster: float = 0.1
    first_slab: float = 0.3
    each_stage: float = 0.02
    cluster: float = 0.05
    mma: float = 0.45
    power: float = 0.15
    """The clock falls as more SMs work."""
    two_parts: float = 0.04
    three_warpgroups: float = 0.03
    operand_reads: float = 0.25
    slab: float = 0.02
    step: float = 0.08
    energy: float = 0.03
    """This and the next three: the clock also falls with the bytes that move."""
    gpc_energy: float = 0.03
    reread_energy: float = 0.03
    operand_energy: float = 0.02
    hot: float = 0.1
    sharing: float = 0.002
    """For each other block that must release a slot."""
    receiving: float = 0.1
    misaligned_requests: float = 0.2
    overhang_a: float = 0.4
    overhang_b: float = 0.2
    l2: float = 0.35
    b_weight: float = 1.0
    multicast: float = 0.6
    """What a byte costs more if it is sent to several blocks."""
    off_line: float = 0.35
    off_sector: float = 0.5
    scattered_loads: float = 0.4
    gpc: float = 0.5
    gpc_off_line: float = 0.5
    gpc_off_sector: float = 0.3
    latency: float = 0.7
    cluster_latency: float = 0.15
    slot_filling: float = 1.0
    """This and the next: how many steps' loads, and wgmmas, a slot is taken for."""
    slot_reading: float = 1.5
    crowding: float = 0.5
    tile: float = 0.3
    epilogue: float = 0.3
    exposed_epilogue: float = 0.8
    last_epilogue: float = 1.0
    last_stores: float = 0.5
    stores_off_sector: float = 0.2
    stores_off_line: float = 0.1
    narrow_stores: float = 0.1
    narrow_off_sector: float = 0.2
    read: float = 1.08
    reads_off_line: float = 0.03
    narrow_reads: float = 0.03
    drifting_reads: float = 0.1
    scattered_reads: float = 0.3
    stranded_reads: float = 0.3
    reread: float = 0.3
    write: float = 1.0
    split: float = 0.4
    each_split: float = 0.05
    reduction: float = 1.0
    partials: float = 0.7
    copy_launch: float = 1.1
    cached_copy: float = 2.0
    uncached_copy: float = 2.4

    def microseconds(self, w: Work) -> float:
        return microseconds(w, self)


def microseconds(w: Work, c: Prices) -> float:
    off_sector = c.stores_off_sector + c.narrow_off_sector * w.narrow_stores
    stores = 1 + off_sector * w.stores_off_sector + c.stores_off_line * w.stores_off_line
    stores = stores + c.narrow_stores * w.narrow_stores
    between_tiles = c.tile + (c.epilogue * w.accumulators + c.exposed_epilogue * w.exposed) * stores
    loops = w.waves * w.steps * _step(w, c) + (w.waves - 1) * between_tiles
    loops = loops + c.reread_energy * w.reread_us
    read = (
        c.read
        + c.reads_off_line * w.reads_off_line
        + c.narrow_reads * w.narrow_reads
        + c.drifting_reads * w.drifting_reads
        + c.scattered_reads * w.scattered
        + c.stranded_reads * w.stranded
    )
    dram = read * w.read_us + c.reread * w.reread_us + c.write * w.write_us * stores

    prologue = (
        c.launch
        + c.no_pdl * w.lacks_pdl
        + c.holding_back * w.holds_back
        + (c.late_start + c.late_cluster * w.cluster) * w.starts_late
        + c.first_slab * w.slab
        + c.each_stage * w.stages
        + c.cluster * w.cluster
    )
    epilogue = c.last_epilogue * w.accumulators + c.last_stores * w.stored * w.busy * stores
    reducing = c.split + c.each_split * w.splits + c.reduction * w.stored * w.waves
    split_k = w.is_split * reducing + c.partials * w.partials_us
    return prologue + slowest(MEMORY_OVERLAP, loops, dram) + epilogue + split_k


def _step(w: Work, c: Prices) -> float:
    """One step along K: multiplying, loading, or a slot's round trip through the ring."""
    of_a = w.loaded_a * (1 + c.multicast * w.shares_a)
    of_b = w.loaded_b * (1 + c.multicast * w.shares_b) * c.b_weight
    misaligned = c.off_line * w.off_line + c.off_sector * w.off_sector
    overhang = c.overhang_a * w.overhang_a + c.overhang_b * w.overhang_b
    in_tma = c.receiving * w.slab + c.misaligned_requests * misaligned + overhang
    in_l2 = c.l2 * (of_a + of_b + misaligned) * (w.busy + c.scattered_loads * w.scattered)
    split_rows = c.gpc_off_line * w.in_gpc_off_line + c.gpc_off_sector * w.in_gpc_off_sector
    loading = in_tma + in_l2 + c.gpc * (w.in_gpc + split_rows) + c.hot * w.hot

    awkward = c.two_parts * w.has_two_parts + c.three_warpgroups * w.has_three_warpgroups
    mma = c.mma * w.mma * (1 + c.power * w.busy)
    in_shared = c.operand_reads * w.operand_reads + c.slab * w.slab
    multiplying = slowest(STEP_OVERLAP, mma, in_shared, c.step) * (1 + awkward)

    latency = c.latency + c.cluster_latency * (w.shares_a + w.shares_b)
    round_trip = latency + c.slot_filling * loading + c.slot_reading * multiplying
    step = slowest(STEP_OVERLAP, multiplying, loading, round_trip / w.stages)
    energy = c.energy * (w.loaded_a + w.loaded_b) * w.busy + c.gpc_energy * w.in_gpc
    energy = energy + c.operand_energy * w.operand_reads * w.busy
    return (step + energy + c.sharing * w.cluster) * (1 + c.crowding * w.is_crowded)


def copy_microseconds(copies: Copies, c: Prices) -> float:
    moving = c.cached_copy * copies.cached_us + c.uncached_copy * copies.uncached_us
    return c.copy_launch * copies.launches + moving


def slowest(overlap: float, *times: float) -> float:
    """A little more than the longest: limits that are close get in each other's way."""
    total: float = sum([time**overlap for time in times]) ** (1 / overlap)
    return total

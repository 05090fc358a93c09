"""The cost model: how long a Hopper kernel takes, from its waves, its bytes and its tiles.

It is plain arithmetic, so that the same lines predict one float and, in calibration, fit tensors.
"""

from typing import NamedTuple

from .config import Config, ceil_div
from .device import Device
from .layout import aligned_length
from .problem import Problem

_TILE_SUMS = 256 * 128
_SLAB_BYTES = (256 + 128) * 64 * 2


class Work(NamedTuple):
    """What a config has to do. Sizes are in units of the largest tile, and of its slabs."""

    waves: float
    steps: float
    """Of a block, for one tile."""
    busy: float
    """The share of the SMs that work."""
    depth: float
    """BK / 64."""
    products: float
    """This and the next three are for one step."""
    operand_reads: float
    slab: float
    loaded: float
    """What the slab takes from the L2: not its padding, nor what another block sends."""
    off_line: float
    """This and the next: the share of it whose rows don't start at 128 bytes, or even at 32."""
    off_sector: float
    run: float
    """How far a step reads along B's memory, in units of 128 bytes."""
    in_flight: float
    """Steps."""
    sums: float
    stored: float
    """The sums that lie inside C."""
    read_us: float
    """This and the next: for the matrices to pass once at DRAM's full rate."""
    write_us: float
    partials_us: float
    splits: float
    is_split: float
    is_cluster: float
    is_crowded: float
    """Its clusters fit only by putting two blocks on some SMs."""
    takes_whole_sm: float
    has_two_parts: float


class Costs(NamedTuple):
    """One kernel's prices for `Work`, in microseconds where they are times. The defaults are where
    calibration starts.
    """

    launch: float = 1.5
    whole_sm: float = 0.3
    cluster: float = 0.3
    products: float = 0.55
    power: float = 0.2
    """The clock falls as more SMs work."""
    two_parts: float = 0.02
    operand_reads: float = 0.3
    slab: float = 0.2
    l2: float = 0.5
    off_line: float = 0.1
    off_sector: float = 0.2
    slab_misalignment: float = 1.0
    read_misalignment: float = 0.2
    step: float = 0.05
    step_depth: float = 0.05
    latency: float = 0.8
    energy: float = 0.02
    crowding: float = 0.2
    tile: float = 0.1
    epilogue: float = 0.3
    last_epilogue: float = 1.0
    last_stores: float = 0.5
    read: float = 1.05
    short_reads: float = 0.02
    write: float = 0.7
    split: float = 1.0
    each_split: float = 0.02
    split_sums: float = 1.0
    partials: float = 0.5
    step_overlap: float = 6.0
    memory_overlap: float = 4.0


def work_of(problem: Problem, config: Config, device: Device, splits_in_cluster: bool) -> Work:
    m, n, k, bm, bn, bk = problem.m, problem.n, problem.k, config.bm, config.bn, config.bk
    blocks, cluster = config.tile_count(m, n) * config.splits, config.cluster
    if splits_in_cluster:
        cluster = config.splits
    takes_whole_sm = config.pipeline_bytes(problem.dtype) > device.shared_bytes // 2
    sms = device.sms_for_clusters_of(cluster)
    is_crowded = not takes_whole_sm and sms < blocks <= device.sm_count
    waves = 1 if is_crowded else ceil_div(blocks, sms)
    free, owned = (bm, bn) if config.swapped else (bn, bm)
    rows, us_per_byte = min(bm, m), 1e6 / device.memory_bandwidth
    of_a, of_b = rows / config.cluster, min(bn, n)
    a_line, b_line = m if problem.a_transposed else k, k if problem.b_transposed else n

    def misaligned(elements: int) -> float:
        """Rows that are not even aligned to 16 bytes were padded to that."""
        a, b = (aligned_length(x, problem.dtype) % elements > 0 for x in (a_line, b_line))
        return (a * of_a + b * of_b) / (of_a + of_b)

    return Work(
        waves=waves,
        steps=ceil_div(ceil_div(k, bk), config.splits),
        busy=blocks / waves / device.sm_count,
        depth=bk / 64,
        products=bm * bn * bk / 64 / _TILE_SUMS,
        operand_reads=owned // 64 * (64 + free) * bk * 2 / _SLAB_BYTES,
        slab=(bm + bn) * bk * 2 / _SLAB_BYTES,
        loaded=(of_a + of_b) * bk * 2 / _SLAB_BYTES,
        off_line=misaligned(64),
        off_sector=misaligned(16),
        run=(bk if problem.b_transposed else bn) / 64,
        in_flight=config.stages - 1,
        sums=bm * bn / _TILE_SUMS,
        stored=rows * min(bn, n) / _TILE_SUMS,
        read_us=(m + n) * k * 2 * us_per_byte,
        write_us=m * n * problem.out_dtype.itemsize * us_per_byte,
        partials_us=(config.splits > 1) * config.splits * m * n * 4 * us_per_byte,
        splits=config.splits,
        is_split=config.splits > 1,
        is_cluster=cluster > 1,
        is_crowded=is_crowded,
        takes_whole_sm=takes_whole_sm,
        has_two_parts=bm & (bm - 1) > 0,
    )


def microseconds(w: Work, c: Costs) -> float:
    tensor_cores = c.products * w.products * (1 + c.power * w.busy + c.two_parts * w.has_two_parts)
    misalignment = c.off_line * w.off_line + c.off_sector * w.off_sector
    arrival = c.slab * w.slab * (1 + c.slab_misalignment * misalignment)
    shared_memory = c.operand_reads * w.operand_reads + arrival
    l2 = c.l2 * w.loaded * w.busy * (1 + misalignment)
    issue = c.step + c.step_depth * w.depth
    step = _slowest(c.step_overlap, tensor_cores, shared_memory, l2, issue, c.latency / w.in_flight)
    step = (step + c.energy * w.loaded * w.busy) * (1 + c.crowding * w.is_crowded)

    loops = w.waves * w.steps * step + (w.waves - 1) * (c.tile + c.epilogue * w.sums)
    dram = (
        c.read + c.short_reads / w.run + c.read_misalignment * misalignment
    ) * w.read_us + c.write * w.write_us
    start = c.launch + c.whole_sm * w.takes_whole_sm + c.cluster * w.is_cluster
    end = c.last_epilogue * w.sums + c.last_stores * w.stored * w.busy
    adding = c.split + c.each_split * w.splits + c.split_sums * w.stored * w.waves
    reduction = w.is_split * adding + c.partials * w.partials_us
    return start + _slowest(c.memory_overlap, loops, dram) + end + reduction


def _slowest(overlap: float, *times: float) -> float:
    """A little more than the longest: limits that are close get in each other's way."""
    total: float = sum(time**overlap for time in times) ** (1 / overlap)
    return total

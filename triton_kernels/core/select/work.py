"""What a config has to do on a problem, in the quantities that the cost model puts prices on."""

import math
from typing import NamedTuple

from ..plan import Config
from ..plan.config import AT_EXIT, AT_START
from ..problem import LINE, Device, Problem, ceil_div
from ..problem.device import GPC_SMS
from .sharing import Slabs, at_random, in_tile_order

TILE_AREA = 256 * 128
SLAB_BYTES = (256 + 128) * 64 * 2
_SECTOR = 32
_CACHED_BYTES = 16 << 20  # a copy of up to this size stays in the L2
_FORGOTTEN_BYTES = 25e6  # after a wave has read this much, the L2 holds nothing of the one before
_STEADY_SLABS = 0.7  # for each SM; with more under way, blocks drift apart
_DRIFTED_K = 12000


class Work(NamedTuple):
    """Sizes are in units of the largest tile, and of its slabs."""

    waves: float
    steps: float
    """Of a block, for one tile."""
    busy: float
    """The share of the SMs that work."""
    scattered: float
    """The idle share, if PDL starts the next kernel there, and so unevenly over the GPCs."""
    stranded: float
    """The idle share of several waves."""
    stages: float
    mma: float
    """This and the next eleven are for one step."""
    operand_reads: float
    slab: float
    loaded_a: float
    """What the block takes from the L2: not its padding, nor what another block sends."""
    loaded_b: float
    off_line: float
    """This and the next: the part of both whose rows start inside a line, or inside a sector."""
    off_sector: float
    overhang_a: float
    """This and the next: what the TMA fills with zeros, in the tiles that others wait for."""
    overhang_b: float
    in_gpc: float
    """This and the next two: the different slabs that a GPC asks for, for each SM."""
    in_gpc_off_line: float
    in_gpc_off_sector: float
    hot: float
    """The share of the SMs that ask for one slab whose rows straddle lines. The L2 answers each."""
    accumulators: float
    exposed: float
    """Those whose epilogue is not deferred."""
    stored: float
    """Those that lie inside C, of all."""
    read_us: float
    """This and the next three: for the bytes to pass once at DRAM's full rate."""
    reread_us: float
    write_us: float
    partials_us: float
    reads_off_line: float
    narrow_reads: float
    """One row of tiles reads a row-major B in pieces this much shorter than DRAM likes."""
    drifting_reads: float
    """It reads the two parts of a line at different times."""
    stores_off_sector: float
    stores_off_line: float
    narrow_stores: float
    """A tile that is not swapped stores half a line of each row at a time."""
    splits: float
    is_split: float
    shares_a: float
    shares_b: float
    cluster: float
    """Its other blocks."""
    shares_its_sm: float
    is_crowded: float
    """Its clusters fit only by putting two blocks on some SMs."""
    has_two_parts: float
    """A strip is too long for one wgmma."""
    has_three_warpgroups: float
    lacks_pdl: float
    holds_back: float
    """It lets the next kernel start only as it exits."""
    starts_late: float
    """With PDL, some of its blocks find no room until the kernel before has ended."""


class Copies(NamedTuple):
    launches: float
    cached_us: float
    """This and the next: for the bytes to pass once at DRAM's full rate."""
    uncached_us: float


def work_of(
    problem: Problem,
    config: Config,
    device: Device,
    splits_in_cluster: bool,
    whole_strips: bool = False,
) -> Work:
    m, n, k, bm, bn, bk = problem.m, problem.n, problem.k, config.bm, config.bn, config.bk
    (down, across), splits = config.grid(problem), config.splits
    a, b, batch, size = problem.a, problem.b, problem.c.batch, problem.itemsize
    blocks = batch * down * across * splits
    cluster = config.cluster * (splits if splits_in_cluster else 1)
    takes_whole_sm = ring_bytes(config, size, whole_strips) > device.shared_bytes // 2
    sms = device.sms_for_clusters_of(cluster)
    is_crowded = not takes_whole_sm and sms < blocks <= device.sm_count
    waves = 1 if is_crowded else ceil_div(blocks, sms)
    busy = blocks / waves / device.sm_count

    length, strips = config.strip_length, ceil_div(config.across_strips, 64)
    parts = ceil_div(length, 256 if config.warps <= 8 else 192)
    rows, cols, a_alignment, b_alignment = min(m, bm), min(n, bn), a.alignment, b.alignment
    c_size = problem.c.dtype.itemsize
    c_alignment, width = math.gcd(n * c_size, bn * c_size, LINE), bn
    if not b.transposed and bn % 64:  # its slabs are wider than the tile, and start inside lines
        cols = width = 64 * ceil_div(bn, 64)
        b_alignment = math.gcd(b_alignment, bn * size)
    with_a, with_b = config.cluster_n, config.cluster_m
    per_row, us_per_byte = bk * size / SLAB_BYTES, 1e6 / device.memory_bandwidth
    of_a, of_b = rows / with_a * per_row, cols / with_b * per_row
    below = min(bm - rows, bm / with_a)
    beside = min(max(bn - n, -n % math.gcd(bn, 64)) + width - bn, bn / with_b) / min(across, waves)

    starts_late = (
        config.dependent_launch
        and config.trigger != AT_EXIT
        and takes_whole_sm
        and 2 * blocks > sms
    )
    wave = in_tile_order(blocks / waves / splits, (down, across), config)
    wave_rows = wave.of_a * bm + wave.of_b * bn
    reread_rows = max(0, waves * wave_rows - batch * (m + n)) * min(
        1, wave_rows * k * size / _FORGOTTEN_BYTES
    )
    # A second kernel that reduces the splits leaves all SMs free at once.
    in_order = cluster == 1 and not (
        config.dependent_launch and config.trigger == AT_START and takes_whole_sm and splits == 1
    )
    together = min(GPC_SMS, blocks / waves)
    if in_order:
        gpc = in_tile_order(together, (down, across), config)
    else:
        gpc = at_random(together, Slabs(wave.of_a * splits, wave.of_b * splits), config, splits)
    gpc_a, gpc_b = (x * per_row / GPC_SMS for x in (gpc.of_a * rows, gpc.of_b * cols))
    asking = blocks / waves / splits / device.sm_count
    a_off_line, b_off_line = 1 - a_alignment / LINE, 1 - b_alignment / LINE
    streams_rows_of_b = down == 1 and not b.transposed
    drift = max(0, busy * config.stages * cols * per_row - _STEADY_SLABS) * min(1, k / _DRIFTED_K)
    return Work(
        waves=waves,
        steps=ceil_div(ceil_div(k, bk), splits),
        busy=busy,
        scattered=(starts_late and waves == 1) * (1 - busy),
        stranded=(waves > 1) * (1 - busy),
        stages=config.stages,
        mma=64 * strips * length * bk * size / 128 / TILE_AREA,
        operand_reads=strips * (64 * parts + length) * per_row,
        slab=(bm + width) * per_row,
        loaded_a=of_a,
        loaded_b=of_b,
        off_line=of_a * a_off_line + of_b * b_off_line,
        off_sector=of_a * (a_alignment < _SECTOR) + of_b * (b_alignment < _SECTOR),
        overhang_a=below * per_row,
        overhang_b=beside * per_row,
        in_gpc=gpc_a + gpc_b,
        in_gpc_off_line=gpc_a * a_off_line + gpc_b * b_off_line,
        in_gpc_off_sector=gpc_a * (a_alignment < _SECTOR) + gpc_b * (b_alignment < _SECTOR),
        hot=max(asking / wave.of_a / with_a * a_off_line, asking / wave.of_b / with_b * b_off_line)
        * bk
        * size
        / LINE,
        accumulators=bm * bn / TILE_AREA,
        exposed=bm * bn / TILE_AREA * (1 - _deferred(config)),
        stored=rows * min(n, bn) / TILE_AREA,
        read_us=batch * (m + n) * k * size * us_per_byte,
        reread_us=reread_rows * k * size * us_per_byte,
        write_us=batch * m * n * problem.c.dtype.itemsize * us_per_byte,
        partials_us=(splits > 1) * splits * batch * m * n * 4 * us_per_byte,
        reads_off_line=1 - (m * a_alignment + n * b_alignment) / (m + n) / LINE,
        narrow_reads=(streams_rows_of_b and bn <= 128) * 64 / bn,
        drifting_reads=(streams_rows_of_b and b_alignment < LINE) * drift,
        stores_off_sector=c_alignment < _SECTOR,
        stores_off_line=c_alignment < LINE,
        narrow_stores=not config.swapped,
        splits=splits,
        is_split=splits > 1,
        shares_a=with_a > 1,
        shares_b=with_b > 1,
        cluster=cluster - 1,
        shares_its_sm=not takes_whole_sm,
        is_crowded=is_crowded,
        has_two_parts=parts > 1,
        has_three_warpgroups=config.warps == 12,
        lacks_pdl=not config.dependent_launch,
        holds_back=config.trigger == AT_EXIT,
        starts_late=starts_late,
    )


def ring_bytes(config: Config, itemsize: int, whole_strips: bool) -> int:
    """Gluon's ring has room for whole strips, even if a tile is lower."""
    unused = -config.across_strips % 64 * whole_strips
    return config.stages * (config.bm + config.bn + unused) * config.bk * itemsize


def _deferred(config: Config) -> float:
    """The share of a tile's accumulators that fit in the registers a second time."""
    if not config.defers_stores:
        return 0
    spare = (192 if config.warps <= 8 else 120) - config.accumulators
    return min(spare // 16 * 16, config.strip_length // 32 * 16) / config.accumulators


def copies_of(problem: Problem, pads: tuple[bool, ...], device: Device) -> Copies:
    size = sum(
        pad * x.batch * x.rows * x.cols * x.dtype.itemsize
        for pad, x in zip(pads, problem.inputs, strict=True)
    )
    cached, us_per_byte = min(size, _CACHED_BYTES), 1e6 / device.memory_bandwidth
    return Copies(sum(pads), cached * us_per_byte, (size - cached) * us_per_byte)

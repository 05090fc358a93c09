"""A lower bound on the cost model's time, at a tenth of its cost. A test holds it to that."""

from collections.abc import Callable

from ..plan import Config
from ..problem import Device, Problem
from .cost import MEMORY_OVERLAP, STEP_OVERLAP, Prices
from .work import SLAB_BYTES, TILE_AREA


def lower_bound(
    problem: Problem, device: Device, c: Prices, splits_in_cluster: bool
) -> Callable[[Config], float]:
    """It keeps the largest terms of `microseconds`, and leaves out those that are slow to count."""
    m, n, k, batch, size = problem.m, problem.n, problem.k, problem.c.batch, problem.itemsize
    us_per_byte, sm_count = batch * 1e6 / device.memory_bandwidth, device.sm_count
    dram = (c.read * (m + n) * k * size + c.write * m * n * problem.c.dtype.itemsize) * us_per_byte
    partials = c.partials * m * n * 4 * us_per_byte + c.each_split
    dram_term, half = dram**MEMORY_OVERLAP, device.shared_bytes // 2
    sms_for = [0, *map(device.sms_for_clusters_of, range(1, 9))]

    def bound(x: Config) -> float:
        bm, bn, bk, splits, down, across = x.bm, x.bn, x.bk, x.splits, x.cluster_m, x.cluster_n
        blocks = batch * -(-m // (bm * down)) * -(-n // (bn * across)) * down * across * splits
        cluster, slab_bytes = (
            down * across * (splits if splits_in_cluster else 1),
            (bm + bn) * bk * size,
        )
        is_crowded = blocks <= sm_count and x.stages * slab_bytes <= half
        waves = 1 if is_crowded else -(-blocks // sms_for[cluster])
        busy, area, slab = blocks / waves / sm_count, bm * bn / TILE_AREA, slab_bytes / SLAB_BYTES

        strips, length = (-(-bn // 64), bm) if x.swapped else (-(-bm // 64), bn)
        mma = c.mma * 64 * strips * length / TILE_AREA * bk * size / 128 * (1 + c.power * busy)
        reads = strips * (64 + length) * slab / (bm + bn)
        in_shared = c.operand_reads * reads + c.slab * slab
        loaded = (min(m, bm) / across + min(n, bn) / down) * slab / (bm + bn)
        loading = c.receiving * slab + c.l2 * loaded * busy * min(1, c.b_weight)
        round_trip = (c.latency + c.slot_filling * loading + c.slot_reading * mma) / x.stages
        step = mma**STEP_OVERLAP + in_shared**STEP_OVERLAP + loading**STEP_OVERLAP
        step = (step + round_trip**STEP_OVERLAP) ** (1 / STEP_OVERLAP)
        step += (c.energy * loaded + c.operand_energy * reads) * busy
        loops = waves * -(-k // (bk * splits)) * step + (waves - 1) * (c.tile + c.epilogue * area)

        stored = min(m, bm) * min(n, bn) / TILE_AREA
        ends = c.launch + c.first_slab * slab + c.each_stage * x.stages + c.last_epilogue * area
        ends += c.last_stores * stored * busy + (0 if x.dependent_launch else c.no_pdl)
        ends += c.split + partials * splits + c.reduction * stored * waves if splits > 1 else 0
        total: float = ends + (loops**MEMORY_OVERLAP + dram_term) ** (1 / MEMORY_OVERLAP)
        return total

    return bound

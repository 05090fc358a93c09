"""The ways of cutting C into tiles and clusters that are worth pricing.

There are hundreds. A rough count of cycles keeps those that have a chance.
"""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..problem import LINE, Device, Problem, ceil_div

_CYCLES_PER_ROW = {16: 5.1, 32: 3.1, 64: 2.6, LINE: 2.1}
"""That the TMA takes for a row of a slab, by the alignment of the matrix's rows."""
_RESULTS_PER_CYCLE = 32
"""Of a step."""
_CYCLES_PER_SECOND = 1.7e9
_ONE_WGMMA = {64: 256, 128: 256, 192: 192}
"""As `Shapes.longest`, with one for each warpgroup."""
MARGIN, KEPT = 1.3, 40


class Shapes(NamedTuple):
    """What a kernel's tiles can be. wgmma takes one side in strips of 64."""

    lengths: Sequence[int]
    """Of a strip, in order."""
    longest: Mapping[int, int]
    """By the side across the strips: what the registers and shared memory hold."""
    clusters: Sequence[tuple[int, int]]
    swaps: Sequence[bool] = (True,)
    splits: Sequence[int] = (1,)
    """Of K, within a cluster."""
    in_parts: bool = False
    """Its tensors have powers of two for sizes."""


class Tiling(NamedTuple):
    cycles: float
    bm: int
    bn: int
    cluster_m: int
    cluster_n: int
    splits: int
    swapped: bool
    rows: int
    tiles: int
    waves: int

    @property
    def cluster(self) -> int:
        return self.cluster_m * self.cluster_n


def tilings_of(problem: Problem, device: Device, shapes: Shapes) -> list[Tiling]:
    ranked = sorted(set(_all_tilings(problem, device, shapes)))
    return [x for x in ranked[:KEPT] if x.cycles < MARGIN * ranked[0].cycles]


def _all_tilings(problem: Problem, device: Device, shapes: Shapes) -> Iterator[Tiling]:
    """For each kind of tile and cluster, the shortest strips that fit in the fewest waves, and in
    the next few.
    """
    m, n, batch, size = problem.m, problem.n, problem.c.batch, problem.itemsize
    steps = ceil_div(problem.k * size, LINE)
    per_a, per_b = (
        _CYCLES_PER_ROW.get(x.alignment, _CYCLES_PER_ROW[LINE]) for x in (problem.a, problem.b)
    )
    in_dram = (
        batch * ((m + n) * problem.k + m * n) * size / device.memory_bandwidth * _CYCLES_PER_SECOND
    )
    largest_cluster = 4 if per_a == per_b == _CYCLES_PER_ROW[LINE] else 8
    for swapped, across, lengths in _kinds(problem, shapes):
        along_c, across_c = (m, n) if swapped else (n, m)
        side = across if swapped or m > across else _lowest(problem, shapes, across)
        shortest = across - side  # wgmma reads on into the slab of B
        for down, right in shapes.clusters:
            in_line, abreast = (down, right) if swapped else (right, down)
            needed = ceil_div(across_c, across)
            lines = ceil_div(needed, abreast) * abreast
            if down * right > largest_cluster or 4 * needed < 3 * lines:
                continue
            for splits in shapes.splits:
                blocks, per_row = down * right * splits, batch * lines * splits
                if blocks > 8 or splits > max(steps, 2):
                    break
                sms = device.sms_for_clusters_of(blocks)
                fewest = ceil_div(along_c, lengths[-1] * in_line) * in_line
                least = ceil_div(fewest * per_row, sms)
                if least > 1 and splits > 1 and blocks > 2:
                    break
                counts = [w * sms // per_row // in_line * in_line for w in range(least, least + 3)]
                if least == 1:  # fewer blocks load less, and leave room for the next kernel
                    most = ceil_div(along_c, _shortest(lengths, along_c, counts[0], shortest))
                    counts[2:] = (
                        max(fewest, x // in_line * in_line) for x in (most - 1, 3 * most // 4)
                    )
                for length in {_shortest(lengths, along_c, x, shortest) for x in counts}:
                    if along_c <= length * (in_line - 1) or length < shortest:
                        continue
                    count = ceil_div(along_c, length * in_line) * in_line
                    waves = ceil_div(count * per_row, sms)
                    bm, bn = (length, side) if swapped else (side, length)
                    reads = (
                        across
                        // 64
                        * (length + 64 * (length.bit_count() if shapes.in_parts else 1))
                    )
                    loading = min(bm, m) / right * per_a + min(bn, n) / down * per_b
                    multiplying = max(across * length / _RESULTS_PER_CYCLE, 1.1 * reads)
                    step = max(multiplying, loading, 1.8 * (bm + bn)) + 0.12 * min(
                        multiplying, loading
                    )
                    loops = waves * (
                        steps / splits * step + 300 + bm * bn / 30 * (1 + 2 * (splits > 1))
                    )
                    ends = 2500 + 100 * blocks + 800 * (splits > 1)
                    cycles = ends + (loops**3 + in_dram**3) ** (1 / 3)
                    rows, tiles = count if swapped else lines, batch * count * lines
                    yield Tiling(cycles, bm, bn, down, right, splits, swapped, rows, tiles, waves)


def _shortest(lengths: Sequence[int], total: int, count: int, at_least: int) -> int:
    """Of which so many cover the total."""
    return lengths[min(bisect.bisect_left(lengths, max(total / count, at_least)), len(lengths) - 1)]


def _kinds(problem: Problem, shapes: Shapes) -> Iterator[tuple[bool, int, Sequence[int]]]:
    """Whether it is swapped, its side across the strips, and their possible lengths."""
    a, b, c, reads_more = problem.a, problem.b, problem.c, problem.epilogue.residual is not None
    is_plain = c.dtype.itemsize == 2 and c.is_whole_vectors and not reads_more
    is_short_of_registers = reads_more or (problem.itemsize == 4 and not b.transposed)
    for swapped in shapes.swaps if is_plain else (True,):  # only that epilogue is quick for all
        lengths, may_round_up = shapes.lengths, not swapped and not shapes.in_parts
        if a.transposed if swapped else not b.transposed:  # its slab is in boxes of 64
            lengths = [x for x in lengths if x % 64 == 0 or (x > 64 and may_round_up)]
        for across, longest in shapes.longest.items():
            if is_short_of_registers:
                longest = _ONE_WGMMA.get(across, 0)
            is_needed = across < (problem.n if swapped else problem.m) + 64
            if longest and (is_needed or across == min(shapes.longest)):
                yield swapped, across, lengths[: bisect.bisect_right(lengths, longest)]


def _lowest(problem: Problem, shapes: Shapes, height: int) -> int:
    """For the only row of tiles: the TMA is slow to fill the rows below A with zeros."""
    m = problem.m
    if problem.a.transposed or m <= height - 64:
        return height
    if shapes.in_parts:
        return height if m > 32 else 16 * ceil_div(m, 16)
    return 8 * ceil_div(m, 8)

"""The ways of cutting C into tiles and clusters that are worth pricing.

There are hundreds. A rough count of cycles keeps those that have a chance.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..plan.epilogues import CHUNK
from ..problem import LINE, Device, Problem, ceil_div

_CYCLES_PER_ROW = {16: 5.1, 32: 3.1, 64: 2.6, LINE: 2.1}
"""That the TMA takes for a row of a slab, by the alignment of the matrix's rows."""
_RESULTS_PER_CYCLE = 32
"""Of a step."""
_CYCLES_PER_SECOND = 1.7e9
_ONE_WGMMA = {64: 256, 128: 256, 192: 192}
"""As `Shapes.longest`, with one for each warpgroup."""
_MARGIN, _KEPT = 1.25, 10
_STEPS_FOR_A_WORKSPACE = 6
"""A split with fewer does not repay its partial sums."""
_FULL_WAVES = 0.95
STEADY_RUN = 512 << 20
"""Bytes of slabs over all blocks, from which on their traffic outweighs starting and ending."""


class Shapes(NamedTuple):
    """What a kernel's tiles can be. wgmma takes one side in strips of 64."""

    lengths: Sequence[int]
    """Of a strip, in order."""
    longest: Mapping[int, int]
    """By the side across the strips: what the registers and shared memory hold."""
    clusters: Sequence[tuple[int, int]]
    swaps: Sequence[bool] = (True,)
    splits: Sequence[int] = (1,)
    """Of K."""
    has_workspace: bool = False
    """The splits meet there, and not in a cluster."""
    products: int = 1
    """Of one A. `longest` counts their strips side by side."""
    in_gluon: bool = False
    in_ptx: bool = True
    """Otherwise a box's height is a power of two."""


class Tiling(NamedTuple):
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
    """The few quickest with each size of cluster, because the rough count misjudges those most."""
    if steady := _steady_tilings(problem, device, shapes):
        return steady
    ranked = sorted(_all_tilings(problem, device, shapes))
    kept: defaultdict[int, list[Tiling]] = defaultdict(list)
    for tiling in ranked:
        if tiling[0] > _MARGIN * ranked[0][0]:
            break
        if len(alike := kept[tiling[3] * tiling[4]]) < _KEPT:
            alike.append(Tiling(*tiling[1:]))
    return [tiling for alike in kept.values() for tiling in alike]


def _steady_tilings(problem: Problem, device: Device, shapes: Shapes) -> list[Tiling]:
    """In a long run of full waves, power decides. Then nothing beats a swapped 256×128 tile that
    shares its larger slab, and the model's errors are larger than what it could gain.
    """
    rows, cols = ceil_div(problem.m, 256), 2 * ceil_div(problem.n, 256)
    tiles = problem.c.batch * rows * cols
    waves, results = ceil_div(tiles, device.sm_count), problem.c.batch * problem.m * problem.n
    is_steady = (
        results > _FULL_WAVES * waves * device.sm_count * 256 * 128
        and tiles * (256 + 128) * problem.k * problem.itemsize > STEADY_RUN
        and problem.a.alignment == problem.b.alignment == LINE
    )
    if (
        is_steady
        and shapes.splits == (1,)
        and shapes.longest[128] >= 256
        and (1, 2) in shapes.clusters
    ):
        return [Tiling(256, 128, 1, 2, 1, True, rows, tiles, waves)]
    return []


def _all_tilings(problem: Problem, device: Device, shapes: Shapes) -> Iterator[tuple[Any, ...]]:
    """For each kind of tile and cluster, the shortest strips that fit in the fewest waves, and in
    the next few. They have their cycles, and then the fields of a `Tiling`.
    """
    m, n, batch, steps = (
        problem.m,
        problem.n,
        problem.c.batch,
        ceil_div(problem.k * problem.itemsize, LINE),
    )
    clusters = _clusters(problem, device, shapes, steps)
    cycles_of = _rough_count(problem, device, shapes.has_workspace)
    for swapped, across, lengths in _kinds(problem, shapes):
        along_c, across_c = (m, n) if swapped else (n, m)
        side = across if swapped or m > across else _lowest(problem, shapes, across)
        needed = -(-across_c // across)
        for down, right, splits, sms in clusters:
            in_line, abreast = (down, right) if swapped else (right, down)
            lines = -(-needed // abreast) * abreast
            per_rank, ranks = (
                batch * lines * splits * in_line,
                -(-along_c // (lengths[-1] * in_line)),
            )
            least = -(-ranks * per_rank // sms)
            if 4 * needed < 3 * lines or (least > 1 and splits > 1 and down * right * splits > 2):
                continue
            most = least * sms // per_rank
            if least == 1:  # fewer blocks load less, and leave room for the next kernel
                most = min(most, -(-along_c // (lengths[0] * in_line)))
                others = max(ranks, most - 1), max(ranks, 3 * most // 4), 2 * sms // per_rank
            else:
                others = (least + 1) * sms // per_rank, (least + 2) * sms // per_rank, most
            for length in {
                lengths[bisect_left(lengths, along_c / (x * in_line))] for x in (most, *others)
            }:
                if along_c > length * (in_line - 1):
                    count = -(-along_c // (length * in_line)) * in_line
                    tiles = batch * count * lines
                    waves = -(-tiles * splits // sms)
                    tile = (length, side, down, right) if swapped else (side, length, down, right)
                    cycles = cycles_of(*tile, splits, swapped, across, waves)
                    yield cycles, *tile, splits, swapped, count if swapped else lines, tiles, waves


def _clusters(
    problem: Problem, device: Device, shapes: Shapes, steps: int
) -> list[tuple[int, int, int, int]]:
    """Each with its splits of K, and the SMs that it can use."""
    largest = 4 if problem.a.alignment == problem.b.alignment == LINE else 8
    most_splits = max(steps // _STEPS_FOR_A_WORKSPACE if shapes.has_workspace else steps, 2)
    return [
        (down, right, splits, device.sms_for_clusters_of(size))
        for down, right in shapes.clusters
        for splits in shapes.splits
        for size in [down * right * (1 if shapes.has_workspace else splits)]
        if down * right <= largest and size <= 8 and splits <= most_splits
    ]


def _rough_count(problem: Problem, device: Device, has_workspace: bool) -> Callable[..., float]:
    m, n, k, size = problem.m, problem.n, problem.k, problem.itemsize
    per_a, per_b = (
        _CYCLES_PER_ROW.get(x.alignment, _CYCLES_PER_ROW[LINE]) for x in (problem.a, problem.b)
    )
    moved = problem.c.batch * ((m + n) * k + m * n) * size
    in_dram, steps = (
        (moved / device.memory_bandwidth * _CYCLES_PER_SECOND) ** 3,
        ceil_div(k * size, LINE),
    )
    each_partial = has_workspace * m * n * 4 / device.memory_bandwidth * _CYCLES_PER_SECOND
    narrow_stores = 1.2 if n * size % 32 == 0 else 2.0

    def cycles(
        bm: int, bn: int, down: int, right: int, splits: int, swapped: bool, across: int, waves: int
    ) -> float:
        length, area = bm if swapped else bn, bm * bn
        reads = across * (length / 64 + 1)
        loading = (bm if bm < m else m) / right * per_a + bn / down * per_b
        multiplying = max(across * length / _RESULTS_PER_CYCLE, 1.1 * reads) + 0.05 * reads
        step = max(multiplying, loading, 1.8 * (bm + bn)) + 0.1 * min(multiplying, loading)
        is_deferred = waves > 1 and area <= 256 * 128
        storing = area / (50 if is_deferred else 10 if splits > 1 else 25)
        loops = waves * (steps / splits * step + 300 + storing * (1 if swapped else narrow_stores))
        total: float = (loops**3 + in_dram) ** (1 / 3)
        cluster = down * right * (1 if has_workspace else splits)
        return total + 2500 + 60 * cluster + splits * each_partial

    return cycles


def _kinds(problem: Problem, shapes: Shapes) -> Iterator[tuple[bool, int, Sequence[int]]]:
    """Whether it is swapped, its side across the strips, and their possible lengths."""
    a, b, c = problem.a, problem.b, problem.c
    # Any other epilogue is quick only in a swapped tile, and needs registers that the largest lack.
    is_plain = shapes.has_workspace or (
        c.dtype.itemsize == 2 and c.is_whole_vectors and not problem.epilogue.residual
    )
    for swapped in shapes.swaps if is_plain else (True,):
        lengths, may_round_up = (
            shapes.lengths,
            not swapped and problem.m > 256,
        )
        if a.transposed if swapped else not b.transposed:  # its slab is in boxes of 64
            lengths = [
                x for x in lengths if x % 64 == 0 or (may_round_up and x > 128 and x % 16 == 0)
            ]
        elif not swapped:
            lengths = lengths[bisect_left(lengths, CHUNK if problem.m > 16 else 16) :]
        for across, longest in shapes.longest.items():
            if not is_plain:
                longest = min(longest, _ONE_WGMMA.get(across // shapes.products, 0))
            is_needed = across < (problem.n if swapped else problem.m) + 64
            if longest and (is_needed or across == min(shapes.longest)):
                yield swapped, across, lengths[: bisect_right(lengths, longest)]


def _lowest(problem: Problem, shapes: Shapes, height: int) -> int:
    """For the only row of tiles: the TMA is slow to fill the rows below A with zeros."""
    m = problem.m
    if problem.a.transposed or m <= height - 64:
        return height
    if not shapes.in_ptx:
        return height if m > 32 else 16 * ceil_div(m, 16)
    return 8 * ceil_div(m, 8)

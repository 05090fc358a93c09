"""The ways of cutting C into tiles and clusters that are worth considering."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..problem import LINE, Device, Problem, ceil_div

_TALLEST = {64: 256, 128: 256, 192: 192, 256: 128}
"""For swapped tiles, by width: what the registers hold."""
_LARGEST = (256, 128)
_STEADY_RUN = 512 << 20
"""Bytes of slabs over all blocks, from which on their traffic outweighs starting and ending."""
_FULL_WAVES = 0.95


class Tiling(NamedTuple):
    bm: int
    bn: int
    cluster_m: int
    cluster_n: int
    rows: int
    tiles: int

    @property
    def cluster(self) -> int:
        return self.cluster_m * self.cluster_n

    def waves(self, device: Device) -> int:
        return ceil_div(self.tiles, device.sms_for_clusters_of(self.cluster))

    def slab_bytes(self, problem: Problem) -> int:
        return self.tiles * (self.bm + self.bn) * problem.k * problem.itemsize

    def is_steady(self, problem: Problem) -> bool:
        return self.slab_bytes(problem) > _STEADY_RUN

    def drifts(self, problem: Problem) -> bool:
        """Lone blocks that need the same slabs come to ask for them at different times."""
        return self.cluster == 1 and self.rows > 1 and self.is_steady(problem)


def tilings_of(
    problem: Problem,
    device: Device,
    heights: Iterable[int],
    widths: Iterable[int],
    clusters: Iterable[tuple[int, int]],
    splits: int = 1,
) -> Iterator[Tiling]:
    """Of the heights that need as many rows of tiles, only the lowest."""
    m, n, is_aligned = problem.m, problem.n, _has_aligned_lines(problem)
    heights = [bm for bm in heights if bm % 64 == 0 or not problem.a.transposed]
    for bn in widths:
        for down, across in clusters:
            # Multicast relieves the L2, and clusters of four leave SMs unused.
            may_loop = down * across == 1 or (
                splits == 1 and (down * across == 2 or not is_aligned)
            )
            may_fit_a_wave = m * n * splits <= device.sm_count * _TALLEST[bn] * bn
            if n <= bn * (across - 1) or not (may_loop or may_fit_a_wave):
                continue
            # Each sharer of A loads a multiple of 8 rows.
            fitting = (
                bm for bm in reversed(heights) if bm <= _TALLEST[bn] and bm % (8 * across) == 0
            )
            for rows, bm in {ceil_div(m, bm * down) * down: bm for bm in fitting}.items():
                count = problem.c.batch * rows * ceil_div(n, bn * across) * across
                waves = count * splits / device.sm_count
                # Small tiles load more for each result. They pay only where they fill an idle GPU.
                is_large = bm * bn >= min(m, 128) * min(n, 128) or rows == 1
                is_useful = down * across == 1 or (
                    m > max(bm * (down - 1), 16) and (waves <= 1 or may_loop)
                )
                if is_useful and (is_large or waves <= 2 * splits):
                    yield Tiling(bm, bn, down, across, rows, count)


def largest_if_it_fits(problem: Problem, device: Device, tilings: Iterable[Tiling]) -> list[Tiling]:
    """Other tiles load more for each result. They gain only what the largest leaves idle."""
    tilings = list(tilings)
    largest = [tiling for tiling in tilings if (tiling.bm, tiling.bn) == _LARGEST]
    fits = any(
        tiling.is_steady(problem)
        and problem.c.batch * problem.m * problem.n / (tiling.bm * tiling.bn)
        > _FULL_WAVES * tiling.waves(device) * device.sm_count
        for tiling in largest
    )
    return largest if fits and _has_aligned_lines(problem) else tilings


def paired_if_free(problem: Problem, device: Device, tilings: list[Tiling]) -> Iterator[Tiling]:
    """From one wave to the next, only a cluster keeps its blocks together."""
    pairs = {(x.bm, x.bn, x.waves(device)) for x in tilings if x.cluster == 2}
    for tiling in tilings:
        waves = tiling.waves(device)
        if not (waves > 1 and tiling.drifts(problem) and (tiling.bm, tiling.bn, waves) in pairs):
            yield tiling


def _has_aligned_lines(problem: Problem) -> bool:
    return all(x.alignment == LINE for x in problem.inputs)

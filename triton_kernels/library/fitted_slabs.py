"""The host's view of the slabs of `fitted_tiles`: where they lie, and their descriptors.

A pair is for the whole slab and for the strips, as in `cluster_ring.py`.
"""

import functools
import math
from typing import Any, NamedTuple, Self

from ..core.plan import Config, Plan
from ..core.plan.epilogues import TALLEST_BOX, chunk_length, received_bytes, streams_b
from ..core.problem import LINE, Operand, ceil_div
from ..include.gluon_pipeline import swizzled_descriptor
from ..include.tma import Descriptor
from ..releases import is_tested

_LARGEST_SCRATCH = 4096
"""Bytes through which Triton changes a chunk's layout."""


class Slabs(NamedTuple):
    config: Config
    products: int
    itemsize: int
    k_major: tuple[bool, bool]
    in_ptx: bool
    """Its barriers and loads are. That depends on what only tested releases are known to do."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        problem, config = plan.problem, plan.config
        of_a, of_b = not problem.a.transposed, problem.b.transposed
        k_major = (of_a, of_b) if config.swapped else (of_b, of_a)
        return cls(config, len(problem.inputs) - 1, problem.itemsize, k_major, is_tested())

    @property
    def piece(self) -> int:
        """The length of a tensor of accumulators, which must be a power of two."""
        length = self.config.strip_length
        return length if length.bit_count() == 1 else chunk_length(self.config)

    @property
    def loaded(self) -> tuple[int, int]:
        """The side that one load brings. Strips lie as one slab if each is one box, or all their
        boxes lie side by side.
        """
        length, across = self.config.strip_length, self.config.across_strips
        adjoin = self.products == 1 and (
            self.config.bk * self.itemsize == LINE or not self.k_major[1]
        )
        whole = length if self.k_major[0] else 64 * ceil_div(length, 64)
        return whole, across if self.in_ptx and adjoin else min(across, 64)

    def descriptors(self, plan: Plan, residual: Operand | None) -> list[Descriptor | None]:
        """The kernel's first three."""
        config, (a, *weights), streams = self.config, plan.problem.inputs, streams_b(plan.problem)
        bm, bn = self.loaded if config.swapped else self.loaded[::-1]
        of_a = self._descriptor(a, (bm, config.bk), config.cluster_n)
        of_b, *third = (
            self._descriptor(b, (config.bk, bn), config.cluster_m, streams) for b in weights
        )
        if residual:
            third = [self._descriptor(residual, (bm, config.bk), 1)]
        return [*((of_a, of_b) if config.swapped else (of_b, of_a)), third[0] if third else None]

    def _descriptor(
        self, x: Operand, slab: tuple[int, int], sharers: int, streams: bool = False
    ) -> Descriptor:
        """In PTX each box is loaded by itself, and each block that shares it loads some rows."""
        rows = 0
        if self.in_ptx:
            rows, cols = slab[x.transposed] // sharers, LINE // self.itemsize
            rows, slab = (
                rows // ceil_div(rows, TALLEST_BOX),
                (cols, 8) if x.transposed else (8, cols),
            )
        return Descriptor(x, slab, swizzled_descriptor, fetches_next_line=streams, stored_rows=rows)


@functools.cache
def constants_of(slabs: Slabs) -> dict[str, Any]:
    """Only PTX needs the offsets, and Gluon does not tell them before 3.9. But the tested releases
    place allocations from the largest down, and these two are larger than any other.
    """
    (config, products, itemsize, *_), piece, loaded = slabs, slabs.piece, slabs.loaded
    stages, row_bytes = config.stages, config.bk * itemsize
    groups, strips = config.warps // 4, products * ceil_div(config.across_strips, 64)
    side = math.gcd(piece, loaded[0])
    count = max(stages * loaded[0] // side, _LARGEST_SCRATCH // (side * row_bytes) + 1)
    sizes = count * side * row_bytes, stages * strips * 64 * row_bytes
    if reason := _broken_rule(slabs, groups, strips, sum(sizes)):
        raise ValueError(f"needs {reason}")
    return {
        "IN_PTX": slabs.in_ptx,
        "SIDES": (side, 64),
        "COUNTS": (count, stages * strips),
        "OFFSETS": (0, sizes[0]) if sizes[0] >= sizes[1] else (sizes[1], 0),
        "SLOT_BYTES": (loaded[0] * row_bytes, strips * 64 * row_bytes),
        "LOADED": loaded,
        "STRIP_LOADS": products * ceil_div(config.across_strips, loaded[1]),
        "ARRIVALS": (*[1] * stages, *[config.warps * config.cluster] * stages, 1),
        "LENGTH": config.strip_length,
        "PIECE": piece,
        "PIECES": ceil_div(config.strip_length, piece),
        "CHUNK": chunk_length(config),
        "GROUPS": groups,
        "PRODUCTS": products,
        "ALL_STRIPS": strips,
        "OWN_STRIPS": strips // groups,
        "DOWN": config.cluster_m,
        "CLUSTER": config.cluster,
        "BLOCKS": config.cluster * config.splits,
        "CLUSTER_M": 1,  # this and the next are what Triton is told
        "WARPS": 4,
    }


def _broken_rule(slabs: Slabs, groups: int, strips: int, ring_bytes: int) -> str | None:
    config = slabs.config
    length, blocks = config.strip_length, config.cluster * config.splits
    needs_gluon = not slabs.in_ptx or (slabs.itemsize == 4 and not slabs.k_major[1])
    rules = {
        "up to 3 warpgroups with as many strips of 64": 0 < groups <= 3 and strips % groups == 0,
        "a multiple of 8 for the length of a strip": length % 8 == 0,
        "a length of 64 or more, where that runs along memory": slabs.k_major[0] or length >= 64,
        "a tested release of Triton for a cluster": slabs.in_ptx or blocks == 1,
        "a power of two for a length, in an untested release or for a row-major fp32 B": (
            length == slabs.piece or not needs_gluon
        ),
        "a power of two of blocks to share slabs, and up to 8 in a cluster": (
            config.cluster.bit_count() == 1 and blocks <= 8
        ),
        "more stages: the ring must have room for the partial sums": (
            config.splits == 1 or received_bytes(config) <= ring_bytes
        ),
    }
    return next((rule for rule, holds in rules.items() if not holds), None)

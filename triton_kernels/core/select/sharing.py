"""How many different slabs are asked for by the blocks that run at the same time.

DRAM delivers a slab once for a whole wave. The L2 delivers it once for a GPC.
"""

from typing import NamedTuple

from ..plan import Config


class Slabs(NamedTuple):
    of_a: float
    of_b: float


def in_tile_order(tiles: float, grid: tuple[int, int], config: Config) -> Slabs:
    """For that many consecutive tiles. After the grid's last comes another split or batch."""
    down, across = grid
    layers = max(1, tiles / (down * across))
    tiles, height = tiles / layers, min(down, config.group_m)
    rows, cols = max(min(height, tiles), tiles / across), max(1, tiles / height)
    return Slabs(rows * layers, cols * layers)


def at_random(blocks: float, wave: Slabs, config: Config, splits_in_cluster: int) -> Slabs:
    """For that many blocks of a wave, in whole clusters."""
    draws = max(1, blocks / config.cluster / splits_in_cluster)

    def different(slabs: float, in_a_cluster: int) -> float:
        choices = max(1, slabs / in_a_cluster)
        hit: float = 1 - (1 - 1 / choices) ** draws
        return hit * choices * in_a_cluster

    return Slabs(
        different(wave.of_a, config.cluster_m * splits_in_cluster),
        different(wave.of_b, config.cluster_n * splits_in_cluster),
    )

"""A config of each kind that `fitted_tiles` has, whether or not the cost model likes it."""

from gemm_suite.triton_kernels.core.plan import Config


def tile(bm, bn, stages, cluster=(1, 1), swapped=True, defers=True, **others):
    strips = -(-(bn if swapped else bm) // 64)
    sizes = bm, bn, others.pop("bk", 64), 8 if strips == 4 else 4 * strips, stages, 8, *cluster
    return Config(*sizes, swapped=swapped, defers_stores=defers, dependent_launch=True, **others)


_IN_BOTH = {
    "two strips": tile(160, 256, 4, (2, 1)),
    "a long strip": tile(288, 128, 4, (1, 2), trigger=2),
    "an odd height in a cluster of 8": tile(72, 64, 8, (2, 4)),
    "deep steps": tile(48, 64, 4, (2, 2), defers=False, bk=128),
    "a lone block": tile(136, 128, 5, defers=False, trigger=3),
    "not swapped": tile(128, 192, 4, (4, 1), swapped=False),
    "not swapped, two strips": tile(256, 128, 3, (1, 2), swapped=False),
    "not swapped, low": tile(16, 64, 6, (1, 4), swapped=False),
    "three warpgroups": tile(208, 192, 4, (1, 2)),
    "not swapped, an odd width": tile(128, 280, 3, (2, 1), swapped=False),
    "not swapped, cut off": tile(200, 72, 4, (1, 2), swapped=False, defers=False),
    "eight rows": tile(8, 64, 6, defers=False, bk=128),
    "not swapped, low, deep steps": tile(8, 64, 6, swapped=False, defers=False, bk=128),
    "staggered": tile(128, 256, 4, swapped=False, defers=False, trigger=2),
}
_THROUGH_A_WORKSPACE = {
    "an odd width": tile(128, 136, 5, (2, 1), False, False, splits=5),
    "three warpgroups": tile(192, 192, 4, swapped=False, defers=False, splits=2),
    "a step for each split": tile(64, 64, 8, (1, 2), False, False, splits=10),
}
_IN_A_CLUSTER = {
    "in two": tile(144, 128, 5, (1, 4), defers=False, splits=2),
    "in three, not swapped": tile(128, 192, 4, (2, 1), False, False, splits=3),
    "not swapped, an odd width": tile(64, 200, 5, (4, 1), False, False, splits=2),
    "more splits than chunks": tile(32, 64, 8, defers=False, splits=8),
}
KINDS = {
    "cuda.fitted_tiles": _IN_BOTH,
    "cuda.cluster_split_k": _IN_A_CLUSTER,
    "cuda.split_k": _THROUGH_A_WORKSPACE,
    "triton.fitted_tiles": _IN_BOTH,
    "triton.workspace_split_k": _THROUGH_A_WORKSPACE,
    "triton.fitted_split_k": _IN_A_CLUSTER,
}
EVERY_KIND = [(kernel, kind) for kernel, kinds in KINDS.items() for kind in kinds]


def shape_for(config):
    """Ragged, with several tiles for each block, unless it is for one row or one wave."""
    if config.splits > 1:
        return 203, 1000, 584
    m = config.bm - 3 if not config.swapped and config.bm % 64 else 2500
    if config.defers_stores:
        return m, 4104 if m > config.bm else 20008, 648
    return min(m, 3 * config.bm - 5), 1000, 648

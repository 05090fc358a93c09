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
}
KINDS = {
    "cuda.fitted_tiles": _IN_BOTH
    | {
        "three warpgroups": tile(208, 192, 4, (1, 2)),
        "not swapped, an odd width": tile(128, 280, 3, (2, 1), swapped=False),
        "not swapped, cut off": tile(200, 72, 4, (1, 2), swapped=False, defers=False),
    },
    "triton.fitted_tiles": _IN_BOTH
    | {
        "three parts": tile(176, 192, 4, (1, 2)),
        "not swapped, low and alone": tile(32, 128, 5, swapped=False),
    },
    "triton.fitted_split_k": {
        "in two": tile(144, 128, 5, (1, 4), defers=False, splits=2),
        "in three, not swapped": tile(128, 192, 4, (2, 1), False, False, splits=3),
        "more splits than chunks": tile(32, 64, 8, defers=False, splits=8),
    },
}
EVERY_KIND = [(kernel, kind) for kernel, kinds in KINDS.items() for kind in kinds]


def shape_for(config):
    """Ragged, with several tiles for each block, unless it is for one row or one wave."""
    if config.splits > 1:
        return 203, 1000, 584
    is_low = not config.swapped and config.bm % 64
    return (config.bm - 3, 20008, 328) if is_low else (2500, 4104, 328)

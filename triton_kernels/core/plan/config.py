"""The compile-time choices of a tiled kernel. A name means the same in every stage and language."""

from dataclasses import dataclass, fields

from ..problem import Device, Problem, ceil_div

AT_START, AFTER_MAIN_LOOP, AT_EXIT = 1, 2, 3


@dataclass(frozen=True)
class Config:
    bm: int
    """A block computes a BM×BN tile of C, in steps of BK along K."""
    bn: int
    bk: int = 1
    warps: int = 1
    """Warps that multiply. A producer is extra."""
    stages: int = 1
    """Pipeline depth: how many steps' slabs of A and B shared memory holds."""
    group_m: int = 1
    """Rows of tiles in one band of the swizzled tile order."""
    cluster_m: int = 1
    """Blocks one above the other that share their slabs of B: by multicast, or through the L2."""
    cluster_n: int = 1
    """Blocks side by side that share their slabs of A."""
    splits: int = 1
    """Of K, for split-K."""
    swapped: bool = False
    """Swap-AB: wgmma computes the tile's transpose, so that its free dimension lies along M."""
    defers_stores: bool = False
    """A tile's epilogue overlaps the next tile's main loop."""
    dependent_launch: bool = False
    """PDL: the kernel may start, and run its prologue, while the one before it is still running."""
    hilbert: bool = False
    """This and the next are the switches of the last fp32 stage."""
    partial_barriers: bool = False
    slices: int = 1
    """Sliced-K: so many teams of warps divide each step, and add up in shared memory."""
    trigger: int = AT_START
    """With PDL, when the next kernel may start: 1 at once, 2 after the main loop, 3 at the exit."""

    def __post_init__(self) -> None:
        for name, value in ((f.name, getattr(self, f.name)) for f in fields(self) if f.type is int):
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a positive integer, got {value!r}")

    def __str__(self) -> str:
        chosen = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return " ".join(f"{name}={getattr(self, name)}" for name in chosen)

    @property
    def cluster(self) -> int:
        return self.cluster_m * self.cluster_n

    @property
    def across_strips(self) -> int:
        """The side that wgmma takes in strips of 64."""
        return self.bn if self.swapped else self.bm

    @property
    def strip_length(self) -> int:
        """The other side: wgmma's free dimension."""
        return self.bm if self.swapped else self.bn

    @property
    def accumulators(self) -> int:
        """Of a thread, with wgmma."""
        return ceil_div(self.across_strips, 16 * self.warps) * self.strip_length // 2

    def constants(self) -> dict[str, object]:
        """Under the names that kernels use."""
        return dict(zip(_CONSTANT_NAMES, map(int, vars(self).values()), strict=True))

    def grid(self, problem: Problem) -> tuple[int, int]:
        """Of tiles, in whole clusters."""
        rows, cols, down, across = problem.m, problem.n, self.cluster_m, self.cluster_n
        return ceil_div(rows, self.bm * down) * down, ceil_div(cols, self.bn * across) * across

    def tile_count(self, problem: Problem) -> int:
        """With groups of rows, the most that any offsets can give."""
        down, across = self.grid(problem)
        return problem.c.batch * (down + problem.row_groups) * across

    def step_count(self, problem: Problem) -> int:
        return ceil_div(problem.k, self.bk)

    def pipeline_bytes(self, itemsize: int) -> int:
        return self.stages * (self.bm + self.bn) * self.bk * itemsize

    def require_fit(self, problem: Problem, device: Device, itemsize: int) -> None:
        if (needed := self.pipeline_bytes(itemsize)) > device.shared_bytes:
            raise ValueError(
                f"needs {needed} bytes of shared memory for {self.stages} stages, "
                f"and this GPU allows {device.shared_bytes}"
            )
        if self.splits > self.step_count(problem):
            raise ValueError(
                f"needs a step for each of {self.splits} splits, and K = {problem.k} has fewer"
            )


_CONSTANT_NAMES = [field.name.upper() for field in fields(Config)]

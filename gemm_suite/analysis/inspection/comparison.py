"""Two stages side by side: their configs, their recorded speeds, and the counters that say why."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch

from gemm_suite.registry.steps import STEPS, TRANSPOSE_STEPS, UNTUNED, Step
from gemm_suite.triton_kernels.core.problem import ALL_NAMES, Device

from ..counters import FIGURES
from ..naming import TWINS
from ..recorded import recorded_counters, recorded_run
from ..runs import Key
from .subjects import Subject, find_subject

_LOADS, _STORES, _PASSES = "sectors per load", "sectors per store", "shared memory passes, M"
_CONFLICTS, _INSTRUCTIONS, _DRAM = "bank conflicts, M", "instructions, M", "DRAM traffic, MB"
_TENSOR, _SMS, _DRAM_BUSY = "tensor pipe busy, %", "SMs busy, %", "DRAM busy, %"
_MEMORY_WAIT, _BARRIER_WAIT = "wait for memory, cycles", "wait at barriers, cycles"
_TELLING = {
    "coalesced": (_LOADS, _MEMORY_WAIT),
    "shared_tiling": (_MEMORY_WAIT, _PASSES),
    "register_tile_1d": (_PASSES, _INSTRUCTIONS),
    "register_tile_2d": (_PASSES, _INSTRUCTIONS),
    "vectorized": (_PASSES, _CONFLICTS, _INSTRUCTIONS),
    "warp_tiled": (_PASSES, _MEMORY_WAIT, _BARRIER_WAIT),
    "pipelined": (_INSTRUCTIONS, _BARRIER_WAIT, _DRAM),
    "wmma": (_INSTRUCTIONS, _TENSOR, _CONFLICTS),
    "mma_sync": (_STORES, _CONFLICTS, _PASSES),
    "swizzled_shared": (_CONFLICTS, _PASSES, _TENSOR),
    "double_buffered": (_MEMORY_WAIT, _BARRIER_WAIT, _TENSOR),
    "multistage": (_PASSES, _TENSOR),
    "swizzled_order": (_DRAM, _DRAM_BUSY),
    "hilbert_order": (_DRAM, _DRAM_BUSY),
    "tma_wgmma": (_INSTRUCTIONS, _PASSES),
    "multicast": ("L2 traffic, MB", _TENSOR),
    "split_k": (_SMS, _DRAM_BUSY),
    "stream_k": (_SMS, _TENSOR),
    "swapped_operands": (_SMS, _DRAM_BUSY),
    "fitted_tiles": (_SMS, _TENSOR),
    "dependent_launch": (),  # one launch by itself cannot show it
    "cluster_split_k": (_SMS, _DRAM_BUSY),
    "split_precision": (_INSTRUCTIONS, _TENSOR),
    "shared_tile transpose": (_STORES, _CONFLICTS),
    "swizzled transpose": (_CONFLICTS, _DRAM_BUSY),
    "vectorized transpose": (_INSTRUCTIONS, _DRAM_BUSY),
}
"""The counters that show what a stage's idea does. Otherwise that is the tensor pipe."""
_MOST_COUNTERS = 4

Twins = Mapping[str, Key]
"""One row of a recorded table, by back end."""


class ConfigChange(NamedTuple):
    what: str
    why: str


@dataclass(frozen=True)
class Comparison:
    before: Subject
    after: Subject
    device: Device
    is_exact: bool = False
    """Only a record of this very shape will do."""

    @classmethod
    def of(
        cls,
        names: tuple[str, str],
        device: Device,
        transpose: bool = False,
        dtype: torch.dtype | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> Self:
        """By default on the shape that the second is for."""
        step = (TRANSPOSE_STEPS if transpose else STEPS).get(names[1])
        sizes = shape or (step.shape[-3:] if step else None)
        before, after = (find_subject(x, device, transpose, dtype, sizes) for x in names)
        return cls(before, after, device, is_exact=bool(shape or dtype))

    @property
    def step(self) -> Step | None:
        """If the second follows the first."""
        step = _steps(self.after).get(self.after.name)
        return step if step and step.after == self.before.name else None

    def differing_fields(self, backend: str) -> dict[str, tuple[object, object]]:
        old, new = (vars(x.plan(backend, self.device).config) for x in (self.before, self.after))
        return {name: (old[name], new[name]) for name in new if old[name] != new[name]}

    def config_changes(self, backend: str) -> Iterator[ConfigChange]:
        """The idea's own, then what was retuned, then any others."""
        left, step = self.differing_fields(backend), self.step
        stated = {"the idea": step.needs, "retuned": step.retunes} if step else {}
        groups = {f"{kind}: {x.why}": x.fields(backend) for kind, x in stated.items()}
        for why, names in (*groups.items(), ("", list(left))):
            if own := {name: left.pop(name) for name in list(left) if name in names}:
                yield ConfigChange(", ".join(f"{x} {a} → {b}" for x, (a, b) in own.items()), why)

    def rows(self) -> dict[str, Twins]:
        """By name: the first stage, any untuned form of the second, and the second. They are on
        one problem if there is one. Empty if either was not recorded.
        """
        first = (self.step and self.step.baseline) or self.before.name
        old, new = self._records(self.before, first), self._records(self.after, self.after.name)
        if not (old and new):
            return {}
        problem = next((x for x in new if x in old), next(iter(new)))
        untuned = self._records(self.after, self.after.name + UNTUNED) if self.step else {}
        rows = {
            first: old.get(problem) or next(iter(old.values())),
            self.after.name + UNTUNED: untuned.get(problem, {}),
            self.after.name: new[problem],
        }
        return {name: twins for name, twins in rows.items() if twins}

    def counters(self) -> dict[str, dict[str, tuple[float, float]]]:
        """The few that tell the most, by name and then back end: before and after."""
        *rows, new = self.rows().values() or [{}]
        recorded, found = recorded_counters(), {}
        pairs = {
            twin: (recorded[rows[0][twin].id], recorded[new[twin].id])
            for twin in TWINS
            if rows and all(twin in x and x[twin].id in recorded for x in (rows[0], new))
        }
        for name in self._telling():
            values = {twin: [x.figure(name) for x in pair] for twin, pair in pairs.items()}
            found[name] = {
                twin: (x, y) for twin, (x, y) in values.items() if x is not None and y is not None
            }
        ranked = sorted(filter(found.get, found), key=lambda x: -_distance([*found[x].values()]))
        return {name: found[name] for name in found if name in ranked[:_MOST_COUNTERS]}

    def _telling(self) -> list[str]:
        """Those of the steps that lie between the two."""
        old, new = (set(_ancestry(x)) for x in (self.before, self.after))
        suffix = " transpose" * (self.after.op == "transpose")
        between = {self.after.name} if self.step else old ^ new
        names = {x for each in between for x in _TELLING.get(each + suffix, (_TENSOR,))}
        return [name for name in FIGURES if name in names]

    def _records(self, subject: Subject, row: str) -> dict[str, dict[str, Key]]:
        """By problem, the likest first."""

        def unlike(key: Key) -> tuple[bool, ...]:
            wanted = subject.shape, ALL_NAMES[subject.dtype], self.after.op
            own = key.shape[-3:], key.dtype, key.op
            return tuple(x != y for x, y in zip(own, wanted, strict=True))

        found: dict[str, dict[str, Key]] = {}
        for key in sorted(recorded_run().timings, key=unlike):
            is_own = key.stage == row and (key.op == "transpose") == (subject.op == "transpose")
            if is_own and key.backend in TWINS and not (self.is_exact and any(unlike(key)[:2])):
                found.setdefault(key.problem, {})[key.backend] = key
        return found


def speed(key: Key) -> float:
    """In TFLOP/s or GB/s, as recorded."""
    return key.work / recorded_run().timings[key].seconds


def _steps(subject: Subject) -> Mapping[str, Step]:
    return TRANSPOSE_STEPS if subject.op == "transpose" else STEPS


def _ancestry(subject: Subject) -> Iterator[str]:
    name, steps = subject.name, _steps(subject)
    while True:
        yield name
        if name not in steps:
            return
        name = steps[name].after


def _distance(pairs: Sequence[tuple[float, float]]) -> float:
    return max(abs(math.log((1 + before) / (1 + after))) for before, after in pairs)

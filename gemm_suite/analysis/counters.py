"""Nsight Compute's hardware counters: which to ask for, and reading them from its CSV."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_STALL = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio"
_OF_PEAK = "avg.pct_of_peak_sustained_elapsed"
_SECTORS = "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_{}.ratio"
_SECTOR = 32


class Figure(NamedTuple):
    metric: str
    scale: float
    """From ncu's base unit."""


FIGURES = {
    "time, µs": Figure("gpu__time_duration.sum", 1e-3),
    "SMs busy, %": Figure(f"sm__cycles_active.{_OF_PEAK}", 1),
    "tensor pipe busy, %": Figure(f"sm__pipe_tensor_cycles_active.{_OF_PEAK}", 1),
    "fp32 pipe busy, %": Figure(f"sm__pipe_fma_cycles_active.{_OF_PEAK}", 1),
    "instructions, M": Figure("smsp__inst_executed.sum", 1e-6),
    "sectors per load": Figure(_SECTORS.format("ld"), 1),
    "sectors per store": Figure(_SECTORS.format("st"), 1),
    "DRAM traffic, MB": Figure("dram__bytes.sum", 1e-6),
    "DRAM busy, %": Figure(f"dram__throughput.{_OF_PEAK}", 1),
    "L2 traffic, MB": Figure("lts__t_sectors.sum", _SECTOR * 1e-6),
    "L2 hit rate, %": Figure("lts__t_sector_hit_rate.pct", 1),
    "bank conflicts, M": Figure("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", 1e-6),
    "shared memory passes, M": Figure("l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", 1e-6),
    "wait for memory, cycles": Figure(_STALL.format("long_scoreboard"), 1),
    "wait at barriers, cycles": Figure(_STALL.format("barrier"), 1),
}
# A pattern, because each architecture has its own reasons.
_STALLS = f"regex:^{_STALL.format('.*')}$"
METRICS = (*(x.metric for x in FIGURES.values() if "_stalled_" not in x.metric), _STALLS)


@dataclass(frozen=True)
class Counters:
    """Of one launch."""

    kernel: str
    values: Mapping[str, float]
    """By metric. One that ncu could not read is left out."""

    def figure(self, name: str) -> float | None:
        metric, scale = FIGURES[name]
        return self.values[metric] * scale if metric in self.values else None

    def shown(self) -> dict[str, str]:
        return {x: "n/a" if (value := self.figure(x)) is None else shown(value) for x in FIGURES}

    def figures_metrics(self) -> dict[str, float]:
        return {
            x.metric: self.values[x.metric] for x in FIGURES.values() if x.metric in self.values
        }

    def stalls(self) -> dict[str, float]:
        """Each reason's share of the cycles in which warps waited, largest first."""
        waits = {}
        for metric, warps in self.values.items():
            named = re.fullmatch(_STALL.format(r"(\w+)"), metric)
            # `selected` is the warp that issues, and a `_pipe_` is part of another reason.
            if named and warps and not re.search("^selected$|_pipe_(mio|l1tex)$", named[1]):
                waits[named[1]] = warps
        largest_first = sorted(waits.items(), key=lambda wait: -wait[1])
        return {reason: warps / sum(waits.values()) for reason, warps in largest_first}


def parse_counters(log: str) -> list[Counters]:
    """From the raw page in base units. ncu's own messages stand among its lines."""
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    launches = (row for row in rows if row["ID"])  # the first row has the units
    return [Counters(row["Kernel Name"].partition("(")[0], metrics_of(row)) for row in launches]


def shown(value: float) -> str:
    return f"{value:.{0 if value >= 1000 else 1 if value >= 10 else 2}f}"


def metrics_of(row: Mapping[str, str]) -> dict[str, float]:
    return {
        metric: float(text.replace(",", ""))
        for metric, text in row.items()
        if "__" in metric and re.fullmatch(r"[0-9][0-9,]*(\.[0-9]+)?", text)
    }

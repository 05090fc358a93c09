"""Timings of the configs that the cost model chooses among, and the file that holds them."""

import csv
import dataclasses
import gzip
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gemm_suite.files import write_atomically
from gemm_suite.registry.public import APIS, FALLBACKS, PRICED
from gemm_suite.triton_kernels.core.plan import Config, Plan
from gemm_suite.triton_kernels.core.problem import Device, Problem
from gemm_suite.triton_kernels.core.select.copies import Pads, staged
from gemm_suite.triton_kernels.core.select.work import copies_of

from .fit import Observation

_PROBLEM = ("m", "n", "k", "b_transposed", "dtype", "a_transposed")
_DTYPES = torch.bfloat16, torch.float16, torch.float32
_PADS = ("pads_a", "pads_b")
_CONFIG = [field.name for field in dataclasses.fields(Config)]
_DEVICE = [field.name for field in dataclasses.fields(Device) if field.name != "name"]


class Sample(NamedTuple):
    kernel: str
    problem: Problem
    config: Config
    device: Device
    pads: Pads
    microseconds: float = 0.0

    @classmethod
    def of(cls, plan: Plan, problem: Problem) -> "Sample":
        model: Any = plan.kernel.choose_config
        copied = {copy.original.name for copy in plan.copies}
        pads = tuple(x.name in copied for x in problem.inputs)
        return cls(model.name, problem, plan.config, plan.device, pads)

    @property
    def backend(self) -> str:
        return self.kernel.partition(".")[0]

    def plan(self) -> Plan:
        return APIS[self.backend].library.plan(
            PRICED[self.kernel], self.problem, self.device, self.config, self.pads
        )

    def observation(self) -> Observation:
        kernel: Any = PRICED[self.kernel]
        model, padded = kernel.choose_config, staged(self.problem, kernel.needs, self.pads)
        work = model.work(padded, self.config, self.device)
        copies = copies_of(self.problem, self.pads, self.device)
        seen = (
            self.problem,
            work,
            self.microseconds,
            copies,
            model.features(padded, self.config, work),
        )
        chooser = self.backend, self.device, self.kernel in FALLBACKS
        return Observation(self.kernel, chooser, *seen)


def problem_of(
    m: int,
    n: int,
    k: int,
    b_transposed: int,
    dtype: torch.dtype = torch.bfloat16,
    a_transposed: int = 0,
) -> Problem:
    return Problem.dense(m, n, k, dtype, layout="nt"[a_transposed] + "nt"[b_transposed])


def save(samples: Iterable[Sample], path: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["kernel", "microseconds", *_PROBLEM, *_CONFIG, *_DEVICE, *_PADS])
    for kernel, problem, config, device, pads, us in samples:
        sizes = (
            problem.m,
            problem.n,
            problem.k,
            problem.b.transposed,
            _DTYPES.index(problem.a.dtype),
            problem.a.transposed,
        )
        numbers = (*sizes, *vars(config).values(), *(getattr(device, x) for x in _DEVICE), *pads)
        writer.writerow([kernel, f"{us:.5g}", *map(int, numbers)])
    write_atomically(path, gzip.compress(text.getvalue().encode(), mtime=0))


def load(path: Path) -> list[Sample]:
    try:
        with gzip.open(path, "rt") as file:
            return [_sample(row) for row in csv.DictReader(file)]
    except (OSError, EOFError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} holds no samples: {error!r}") from error


def _sample(row: Mapping[str, str]) -> Sample:
    def fields(names: Iterable[str]) -> dict[str, Any]:
        return {name: int(row[name]) for name in names if name in row}

    sizes, config = fields(_PROBLEM), Config(**fields(_CONFIG))
    dtype = _DTYPES[sizes.pop("dtype", 0)]
    problem = problem_of(**sizes, dtype=dtype)
    device, pads = Device(**fields(_DEVICE)), tuple(map(bool, fields(_PADS).values()))
    return Sample(row["kernel"], problem, config, device, pads, float(row["microseconds"]))

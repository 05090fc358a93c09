"""Timings of the configs that the cost model chooses among, and the file that holds them."""

import csv
import dataclasses
import functools
import gzip
import io
from typing import NamedTuple

import torch

from gemm_suite.analysis.inspection.compiling import empty
from gemm_suite.files import write_atomically
from gemm_suite.triton_kernels.common.config import Config
from gemm_suite.triton_kernels.common.cost import copy_microseconds, microseconds
from gemm_suite.triton_kernels.common.device import Device
from gemm_suite.triton_kernels.common.needs import FITTED
from gemm_suite.triton_kernels.common.problem import Problem
from gemm_suite.triton_kernels.common.tuning import Tuned, padded
from gemm_suite.triton_kernels.common.work import copies_of
from tests.command import ROOT
from tests.routes import ROUTES

PUBLISHED = ROOT / "results/nvidia-h100-80gb-hbm3/calibration/samples.csv.gz"
KERNELS = {
    route.gemm.choose_config.name: route
    for route in ROUTES.values()
    if isinstance(route.gemm.choose_config, Tuned)
}
_PROBLEM = ("m", "n", "k", "b_transposed")
_PADS = ("pads_a", "pads_b")
_CONFIG, _DEVICE = ([field.name for field in dataclasses.fields(x)] for x in (Config, Device))


class Sample(NamedTuple):
    kernel: str
    problem: Problem
    config: Config
    device: Device
    pads: tuple[bool, bool]
    microseconds: float = 0.0

    @property
    def gemm(self):
        return KERNELS[self.kernel].gemm.configured(**vars(self.config))

    @property
    def work(self):
        tuned = KERNELS[self.kernel].gemm.choose_config
        return tuned.work(padded(self.problem, self.pads), self.config, self.device)

    @property
    def copies(self):
        return copies_of(self.problem, self.pads, self.device)

    def predicted(self, prices):
        costs = prices[self.kernel]
        return microseconds(self.work, costs) + copy_microseconds(self.copies, costs)

    @property
    def contest(self):
        """A back end chooses one of the samples that share this."""
        return self.kernel.partition(".")[0], self.problem


@functools.cache
def problem_of(m, n, k, b_transposed):
    """Of contiguous bf16 matrices."""
    a, b, out = (empty(*sides, torch.bfloat16) for sides in ((m, k), (k, n), (m, n)))
    return FITTED.problem(a, b.as_strided((k, n), (1, k)) if b_transposed else b, out)


def save(samples, path):
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["kernel", "microseconds", *_PROBLEM, *_CONFIG, *_DEVICE, *_PADS])
    for kernel, problem, config, device, pads, us in samples:
        sizes = (getattr(problem, name) for name in _PROBLEM)
        numbers = (*sizes, *vars(config).values(), *vars(device).values(), *pads)
        writer.writerow([kernel, f"{us:.5g}", *map(int, numbers)])
    write_atomically(path, gzip.compress(text.getvalue().encode(), mtime=0))


def load(path):
    try:
        with gzip.open(path, "rt") as file:
            return [_sample(row) for row in csv.DictReader(file)]
    except (OSError, EOFError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} holds no samples: {error!r}") from error


def _sample(row):
    def fields(names):
        return {name: int(row[name]) for name in names if name in row}

    problem, config = problem_of(**fields(_PROBLEM)), Config(**fields(_CONFIG))
    device, pads = Device(**fields(_DEVICE)), tuple(map(bool, fields(_PADS).values()))
    return Sample(row["kernel"], problem, config, device, pads, float(row["microseconds"]))

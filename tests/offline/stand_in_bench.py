"""A pytest plugin that runs the whole benchmark command with no GPU, on made-up times."""

import json
import os
from dataclasses import dataclass

import torch
import triton

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.measuring import bench, session, workload
from gemm_suite.measuring.bench import Trial
from gemm_suite.measuring.timing import PairedTiming
from gemm_suite.triton_kernels import releases
from tests.files import PUBLISHED_RUN

SECONDS = {"cuda": 1e-4, "triton": 4e-4, "cublas": 2e-4}
SLOWDOWN_AT_THE_CAP = 1.5


@dataclass(eq=False)
class Replay:
    seconds: float
    rounds = launches = 1

    def sample(self):
        return self.seconds

    def sustained_sample(self):
        return self.seconds * SLOWDOWN_AT_THE_CAP


class Bench:
    def __init__(self, job, device):
        self.job = job

    def why_not(self, kernel):
        return None

    def prepare(self, kernel):
        assert str(self.job.shape[0]) != os.environ.get("WRONG_AT_M")
        replay, reference = Replay(SECONDS[kernel.backend]), Replay(SECONDS["cublas"])
        return Trial("", 0.0, replay, PairedTiming(replay, reference, self.job.sustained))


def pytest_addoption():
    """This hook comes before the project's plugin looks for a GPU."""
    published = json.loads(PUBLISHED_RUN.read_bytes())
    torch.cuda.is_available = lambda: True
    torch.cuda.current_device = lambda: 0
    torch.cuda.synchronize = lambda *_: None
    torch.cuda.mem_get_info = lambda _: (int(os.environ.get("FREE_GIB", 80)) << 30, 80 << 30)
    torch.cuda.get_device_name = lambda _: published["machine_info"]["gpu"]["name"]
    bench.l2_bytes = workload.l2_bytes = lambda _: 50 << 20
    session.describe_machine = lambda _: published["machine_info"]
    session.describe_device = lambda _: ARCHITECTURES[int(os.environ.get("SM", 90))].device
    session.Bench = Bench
    if release := os.environ.get("UNTESTED_TRITON"):
        triton.__version__ = release
        releases.import_kernel("library.gone", "KERNEL", "fitted_tiles", needs=None)

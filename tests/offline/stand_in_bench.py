"""A pytest plugin that runs the whole benchmark command with no GPU, on made-up times."""

import json
import os
from dataclasses import dataclass

import pytest
import torch
import triton

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.measuring import bench, session, workload
from gemm_suite.measuring.bench import Trial
from gemm_suite.measuring.timing import PairedTiming
from gemm_suite.measuring.user import worker
from gemm_suite.measuring.user.examination import Examination
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels import releases
from tests.api.stand_in import pretend_the_cpu_is_a_gpu
from tests.files import PUBLISHED_RUN

SECONDS = {"cuda": 1e-4, "triton": 4e-4, "cublas": 2e-4, "user": 2e-4 / 1.25}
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
        if os.environ.get("LADDER") and kernel.stage in STAGES:  # the tenth is as fast as cuBLAS
            replay.seconds = 10 * reference.seconds / (1 + list(STAGES).index(kernel.stage))
        return Trial("", 0.0, replay, PairedTiming(replay, reference, self.job.sustained))


def serve(device):
    """In a user's process."""
    assert not os.environ.get("EXCLUSIVE"), "the GPU is busy"
    pretend_the_cpu_is_a_gpu(pytest.MonkeyPatch())
    return lambda request: request()


def measure_users(kernel, job, device, min_rounds):
    """A plain function is really checked, on the CPU, and a copy of a lesson compiled."""
    row = worker.contender_of(kernel, job.op)
    if job.dtype not in row.candidates[0].kernel.dtypes:
        raise bench.Untimeable("takes another type")
    if callable(kernel.load()):
        tensors = workload.Workload(job.problem, torch.device("cpu"), is_timed=False)
        Examination(job, row, tensors).check_calls()
    else:
        compile_plan(row.candidates[0].plan(job.problem, ARCHITECTURES[90].device))
    return Bench(job, device).prepare(row).measure(min_rounds)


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
    worker._server, worker._measure = serve, measure_users
    if release := os.environ.get("UNTESTED_TRITON"):
        triton.__version__ = release
        releases.import_kernel("library.gone", "KERNEL", "fitted_tiles", needs=None)

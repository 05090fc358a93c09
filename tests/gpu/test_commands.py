"""`gemm-suite profile`, `gemm-suite sweep` and calibration on a real GPU."""

import re
import subprocess
import sys

import pytest

from gemm_suite.analysis.sweep.saved import Timed, load_sweep
from gemm_suite.measuring.profiling.ncu import ProfileError, find_ncu
from gemm_suite.triton_kernels.core.select.prices import load_prices
from gemm_suite.tuning import samples
from tests.files import ROOT
from tests.gpu.requirements import this_device


def gemm_suite(*arguments):
    command = [sys.executable, "-m", "gemm_suite", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_a_transposes_profile_counts_its_bytes_and_its_conflicts():
    try:
        find_ncu()
    except ProfileError:
        pytest.skip("needs ncu")
    done = gemm_suite("profile", "shared_tile", "--transpose", "--dtype", "fp32", "--shape", 8192)
    if "ERR_NVGPUCTRPERM" in done.stderr:
        pytest.skip("needs access to the counters")
    assert done.returncode == 0, done.stderr

    def cells(row):
        return map(float, re.search(rf"{row} +(\S+) +(\S+)", done.stdout).groups())

    megabytes = 2 * 4 * 8192**2 / 1e6
    assert all(0.75 < traffic / megabytes < 1.25 for traffic in cells("DRAM traffic, MB"))
    assert all(millions > 10 for millions in cells("bank conflicts, M"))


def test_a_sweep_checks_and_times_each_kernels_first_choice(tmp_path):
    if this_device().capability < 80:
        pytest.skip("needs sm_80 or later")
    path = tmp_path / "sweep.jsonl"
    done = gemm_suite("sweep", "--shape", 1024, "--best", 1, "--out", path)
    assert done.returncode == 0, done.stdout + done.stderr
    timed = {p.kernel: x for p, x in load_sweep(path).outcomes.items() if isinstance(x, Timed)}
    assert {"cuda.multistage", "triton.multistage"} <= timed.keys()
    assert all(0.05 < x.ratio < 2 for x in timed.values())
    assert all(x.error < 1e-5 for x in timed.values()), "the output must be fp32"


def test_calibration_checks_and_times_the_librarys_configs(tmp_path):
    if this_device().capability != 90:
        pytest.skip("needs a Hopper GPU")
    path = tmp_path / "samples.csv.gz"
    command = [sys.executable, "-m", "gemm_suite.cli.calibrate", "measure", path, "--problems=1"]
    subprocess.run(command, cwd=ROOT, check=True)
    measured = samples.load(path)
    assert {sample.backend for sample in measured} == {"cuda", "triton"}
    ratios = [x.microseconds / x.observation().predicted(load_prices()) for x in measured]
    assert all(0.3 < ratio < 3 and ratio != 1 for ratio in ratios)

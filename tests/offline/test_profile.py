"""`gemm-suite profile` over a stand-in for ncu, which writes its CSV with made-up counters."""

import csv
import io
import re
import shlex

import pytest
import torch
from typer.testing import CliRunner

from gemm_suite.analysis.counters import FIGURES, parse_counters
from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.cli import profile as command
from gemm_suite.cli.app import app
from tests import users_kernels

STALLS = {"selected": 1, "barrier": 6, "wait": 1, "gmma": 3, "mio_throttle_pipe_mio": 9, "misc": 0}
NCU = """#!/bin/sh
echo "$@" >> {folder}/calls
for word; do case $word in --log-file=*) /bin/cp {folder}/log "${{word#*=}}";; esac; done
echo {printed}
exit {status}
"""


def raw_page(*kernels):
    values = {x.metric: "50" for x in FIGURES.values() if "stalled" not in x.metric} | {
        "gpu__time_duration.sum": "180,512",
        "dram__bytes.sum": "202000000",
        "lts__t_sectors.sum": "1000000",
        "lts__t_sector_hit_rate.pct": "n/a",
    }
    for reason, warps in STALLS.items():
        values[f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"] = warps
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows([["ID", "Kernel Name", *values], ["", "", *("unit" for _ in values)]])
    writer.writerows([i, kernel, *values.values()] for i, kernel in enumerate(kernels))
    return f"==PROF== Connected to process 1\n{text.getvalue()}"


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "stand-in")
    monkeypatch.setattr(command, "describe_device", lambda _: H100)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    def run(*arguments, log="", printed="", status=0):
        (tmp_path / "log").write_text(log)
        script = NCU.format(folder=tmp_path, printed=shlex.quote(printed), status=status)
        (tmp_path / "ncu").write_text(script)
        (tmp_path / "ncu").chmod(0o755)
        return CliRunner().invoke(app, ["profile", *arguments])

    return run


def test_stalls_leave_out_the_issuing_warp_and_parts_of_other_reasons():
    (launch,) = parse_counters(raw_page("gemm_naive(float *, int)"))
    assert launch.kernel == "gemm_naive"
    assert list(launch.stalls().items()) == [("barrier", 0.6), ("gmma", 0.3), ("wait", 0.1)]


def test_both_twins_stand_side_by_side_and_the_clocks_are_left_alone(profile, tmp_path):
    done = profile("split_k", "--dtype", "fp16", log=raw_page("add_partials", "gemm_split_k"))
    assert done.exit_code == 0, done.output
    for row, cell in {
        "time, µs": "180.5",
        "DRAM traffic, MB": "202.0",
        "L2 traffic, MB": "32.0",
        "L2 hit rate, %": "n/a",
        "top stalls": "barrier 60%",
        "other launches": "add_partials, 180.5 µs",
    }.items():
        assert re.search(f"{row} +{cell} +{cell}", done.stdout), done.stdout
    calls = (tmp_path / "calls").read_text().splitlines()
    for call, backend in zip(calls, ("cuda", "triton"), strict=True):
        assert "--clock-control=none" in call
        assert call.endswith(f"split_k {backend} fp16 4096 4096 4096")


@pytest.mark.parametrize(
    ("ncu", "advice"),
    [
        ({"log": "==ERROR== ERR_NVGPUCTRPERM - no permission", "status": 1}, "WSL: in Windows"),
        ({"printed": "==ERROR== ERR_NVGPUCTRPERM"}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ({"log": raw_page("gemm_naive"), "printed": "WrongResult", "status": 1}, "WrongResult"),
        ({"log": "==WARNING== No kernels were profiled."}, "No kernels were profiled"),
        ({"log": raw_page("another")}, "did not see gemm_naive, only another"),
    ],
)
def test_a_failure_shows_no_counters_and_says_why(profile, ncu, advice):
    done = profile("naive", **ncu)
    assert (done.exit_code, done.stdout) == (1, "")
    assert advice in done.stderr


def test_a_users_function_shows_its_longest_launch_and_a_copy_its_own(profile, tmp_path):
    log = raw_page("gemm_fitted_tiles", "theirs").replace("180,512", "90,000", 1)
    done = profile("--kernel", f"{users_kernels.__file__}:right", log=log)
    assert re.search(r"yours +Triton", done.stdout), done.output
    assert re.search(r"config +theirs", done.stdout)

    users_kernels.copy_of_lesson("naive", "cuda", tmp_path / "mine.cu")
    done = profile(f"{tmp_path}/mine.cu:naive", log=raw_page("other", "gemm_naive"))
    assert re.search(r"yours +CUDA", done.stdout), done.output
    *_, own, lesson = (tmp_path / "calls").read_text().splitlines()
    assert own.endswith(f"naive {tmp_path}/mine.cu:naive fp32 4096 4096 4096")
    assert lesson.endswith("naive cuda fp32 4096 4096 4096")


def test_what_is_missing_is_named(profile, tmp_path, monkeypatch):
    assert "Did you mean naive?" in profile("naif").stderr
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "needs a CUDA GPU" in profile("naive").stderr
    nowhere = {"PATH": str(tmp_path / "none"), "CUDA_HOME": str(tmp_path)}
    done = CliRunner().invoke(app, ["profile", "naive"], env=nowhere)
    assert "Install Nsight Compute" in done.stderr

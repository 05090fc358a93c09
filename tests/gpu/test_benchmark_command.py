"""`pytest --benchmark-only` and `--benchmark-compare`, on a small fp32 problem."""

import pytest
import torch

from gemm_suite.analysis.runs import load_run
from tests.command import run_pytest

GATE = ("--benchmark-compare", "--benchmark-compare-fail=median:5%")


@pytest.fixture
def run(tmp_path):
    def run(*arguments, sabotage=None):
        work = ("--shape=1024", "--dtype=fp32", "-k", "shared_tiling or default-cublas")
        plugin = ("-p", "tests.gpu.sabotage") if sabotage else ()
        options = (f"--gpu={torch.cuda.current_device()}", f"--benchmark-storage={tmp_path}")
        return run_pytest(*work, *options, *plugin, *arguments, SABOTAGE=sabotage or "")

    return run


def saved(folder):
    return sorted(folder.glob("*/*.json"))


def test_saves_then_passes_unchanged_code_and_fails_a_slowed_kernel(run, tmp_path):
    first = run("--benchmark-only")
    assert first.returncode == 0, first.stdout
    assert first.stdout.splitlines()[-1].startswith("cuBLAS")
    (path,) = saved(tmp_path)
    timings = load_run(path).timings
    assert [key.backend for key in timings] == ["cuda", "triton", "cublas"]
    assert list(timings.values())[-1].ratio == pytest.approx(1, abs=0.03)

    unchanged = run(*GATE)
    assert unchanged.returncode == 0, unchanged.stdout
    assert f"since {path.name}" in unchanged.stdout

    slowed = run(*GATE, sabotage="slow")
    assert slowed.returncode == 1, slowed.stdout
    assert "1 failed, 2 passed" in slowed.stdout
    assert "median regressed" in slowed.stdout


@pytest.mark.parametrize("sabotage", ["skip_last_tile", "escape_capture"])
def test_a_wrong_kernel_fails_and_gets_no_timing(run, tmp_path, sabotage):
    done = run("--benchmark-only", sabotage=sabotage)
    assert done.returncode == 1, done.stdout
    result = load_run(*saved(tmp_path))
    assert [(key.backend, u.outcome) for key, u in result.untimed.items()] == [("cuda", "failed")]
    assert [key.backend for key in result.timings] == ["triton", "cublas"]


def test_a_transpose_is_timed_against_a_copy(tmp_path):
    work = ("--transpose=2048x4096", "--dtype=fp32", "-k", "vectorized or copy")
    done = run_pytest(*work, f"--benchmark-storage={tmp_path}")
    assert "3 passed" in done.stdout, done.stdout
    assert "skipped" not in done.stdout
    assert done.stdout.splitlines()[-1].startswith("torch copy")
    assert {key.op for key in load_run(*saved(tmp_path)).timings} == {"transpose"}


def test_a_fused_row_is_timed_under_sustained_load(tmp_path):
    work = ("--linear=1024", "--dtype=fp16", "--sustained", "-k", "linear-cuda")
    done = run_pytest(*work, f"--benchmark-storage={tmp_path}")
    assert "1 passed" in done.stdout, done.stdout
    (key,) = load_run(*saved(tmp_path)).timings
    assert key.id == "fp16-1024x1024x1024-gelu_tanh-sustained-linear-cuda"


def test_a_faulting_kernel_stops_the_run_and_is_named(run, tmp_path):
    done = run("--benchmark-only", sabotage="fault")
    assert done.returncode == 1, done.stdout
    assert "shared_tiling-cuda broke the CUDA context" in done.stdout
    assert not saved(tmp_path)


def test_an_interrupted_run_is_shown_but_not_saved(run, tmp_path):
    done = run("--benchmark-only", "--shape=2048", sabotage="interrupt")
    assert "Not saved: the run was interrupted" in done.stdout
    assert "fp32 1024×1024×1024" in done.stdout
    assert not saved(tmp_path)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--benchmark-compare", "first, then compare"),
        ("--shape=400000", "400000x400000x400000 in fp32 is too big"),
        ("--gpu=abacus", "matches no GPU"),
    ],
)
def test_says_what_is_wrong_before_timing_anything(run, argument, message):
    done = run(argument)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stdout

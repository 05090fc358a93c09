"""`gemm-suite bench`, in a folder that is no checkout."""

import pytest

from gemm_suite.analysis.runs import load_run
from gemm_suite.measuring.options import SELECTORS
from tests.command import run_bench

WORK = "-p", "tests.offline.stand_in_bench", "--shape", "64", "--dtype=fp16", "-k", "matmul-"


def test_saves_and_compares_whatever_project_the_folder_holds(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    for name in ("conftest.py", "test_theirs.py"):
        (tmp_path / name).write_text("raise SystemExit('imported')")
    before = {*tmp_path.iterdir()}

    first = run_bench(tmp_path, *WORK)
    assert first.returncode == 0, first.stdout
    (saved,) = tmp_path.glob("results/*/*.json")
    assert [key.id for key in load_run(saved).timings] == [
        f"fp16-64x64x64-nt-matmul-{backend}" for backend in ("cuda", "triton")
    ]
    second = run_bench(tmp_path, *WORK, "--benchmark-compare")
    assert second.returncode == 0, second.stdout
    assert f"since {saved.name}" in second.stdout
    assert {*tmp_path.iterdir()} - before == {tmp_path / "results"}


def test_a_wrong_kernel_sets_the_exit_status(tmp_path):
    assert run_bench(tmp_path, *WORK, WRONG_AT_M="64").returncode == pytest.ExitCode.TESTS_FAILED


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("4096", "'4096' follows no option"),
        ("--shape=8x8", "'8x8' is not a shape"),
        ("--shapes=8", "unrecognized arguments: --shapes=8"),
    ],
)
def test_a_bad_request_is_a_usage_error(tmp_path, argument, message):
    done = run_bench(tmp_path, argument)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stdout


def test_the_help_has_every_selector(tmp_path):
    words = run_bench(tmp_path, "--help").stdout.split()
    assert {f"--{name}" for name in SELECTORS} <= set(words)


def test_says_so_without_a_gpu(tmp_path):
    done = run_bench(tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stdout
    assert "No CUDA GPU was found" in done.stdout
    assert not list(tmp_path.rglob("*.json"))

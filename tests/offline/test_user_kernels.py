"""`--kernel` in the benchmark, over made-up times, and in `inspect` and the report."""

import csv
import inspect
import shutil

import pytest
from typer.testing import CliRunner

from gemm_suite.analysis.inspection.user_kernel import Origin, UserKernel
from gemm_suite.analysis.runs import load_run
from gemm_suite.cli.app import app
from gemm_suite.registry.stages import GEMM_STAGES, STAGES, TRANSPOSES
from tests import users_kernels
from tests.command import run_bench
from tests.marks import exhaustive
from tests.users_kernels import copy_of_lesson

STAND_IN = "-p", "tests.offline.stand_in_bench"
SMALL = "--shape=64"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(users_kernels.__file__, tmp_path / "mine.py")
    return tmp_path


def latest(folder):
    return load_run(max(folder.glob("results/*/*.json")))


def rows(keys):
    return [f"{key.stage}-{key.backend}" for key in keys]


def gemm_suite(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_a_copied_lesson_is_placed_and_the_ladder_is_timed_only_once(folder):
    copy_of_lesson("multistage", "cuda", folder / "my-copy.cu")
    arguments = *STAND_IN, "--kernel", "my-copy.cu:multistage"
    twelfth, thirteenth = list(STAGES)[11:13]
    place = f"between CUDA's {twelfth} (1.200) and {thirteenth} (1.300)"

    first = run_bench(folder, *arguments, LADDER="1")
    assert first.returncode == 0, first.stdout
    assert {key.problem for key in latest(folder).keys} == {"bf16-4096x4096x4096-nt"}
    assert {"wmma-cuda", "persistent-cuda"} < set(rows(latest(folder).keys))
    assert f"my_copy.multistage (1.250) falls {place}" in first.stdout

    second = run_bench(folder, *arguments, "--benchmark-compare", LADDER="1")
    assert second.returncode == 0, second.stdout
    expected = ["my_copy.multistage-user", "multistage-cuda", "default-cublas"]
    assert rows(latest(folder).keys) == expected
    assert place in second.stdout
    assert "my_copy.multistage" in second.stdout.partition("Change in median time")[2]

    done = gemm_suite("report", folder / "results", "--no-kernels", "--out", folder / "report")
    assert done.exit_code == 0, done.output
    assert place in "".join(x.read_text("utf-8") for x in folder.glob("report/run-*.md"))
    with (folder / "report/results.csv").open(encoding="utf-8", newline="") as file:
        assert [x["ratio"] for x in csv.DictReader(file) if x["backend"] == "user"] == ["1.25"] * 2


def test_part_of_the_ladder_gives_no_place(folder):
    done = run_bench(folder, *STAND_IN, SMALL, "--kernel=mine.py:right", "-k", "user or wmma")
    assert rows(latest(folder).timings) == ["mine.right-user", "wmma-triton"]
    assert "falls" not in done.stdout


@exhaustive
def test_a_problem_that_a_copy_refuses_is_skipped(folder):
    copy_of_lesson("wmma", "cuda", folder / "copy.cu")
    work = SMALL, "--dtype=fp32", "--dtype=fp16", "-k", "user"
    assert run_bench(folder, *STAND_IN, *work, "--kernel=copy.cu:wmma").returncode == 0
    run = latest(folder)
    assert [(x.outcome, x.why) for x in run.untimed.values()] == [("skipped", "takes another type")]
    assert [key.dtype for key in run.timings] == ["fp16"]


def test_a_set_gets_a_mean_and_no_ladder(folder):
    done = run_bench(folder, *STAND_IN, "--shape=small", "--dtype=fp32", "--kernel=mine.py:right")
    assert set(rows(latest(folder).keys)) == {"mine.right-user", "matmul-triton", "default-cublas"}
    assert "small mine.right: mean 1.250, worst 1.250, losses 0 of 3" in done.stdout


def test_a_failure_costs_only_its_own_row(folder):
    (folder / "typo.py").write_text("import torch\n\ndef f(a, b)\n")
    raising_line = inspect.getsourcelines(users_kernels.raises)[1] + 1
    causes = {
        "mine.py:skips_the_last_step": "the last 16 of K were left out",
        "mine.py:raises": f"mine.py:{raising_line}: KeyError: 'weight'",
        "mine.py:exits": "SystemExit: no such size",
        "mine.py:crashes": "its process ended with code -9 (Killed)",
        "mine.py:absent": "mine.py has no function absent",
        "typo.py:f": "typo.py:3: SyntaxError: expected ':'",
    }
    kernels = (f"--kernel={name}" for name in (*causes, "mine.py:right"))
    done = run_bench(folder, *STAND_IN, SMALL, *kernels, "-k", "user or cublas")
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    run = latest(folder)
    assert rows(run.timings) == ["mine.right-user", "default-cublas"]
    for untimed, cause in zip(run.untimed.values(), causes.values(), strict=True):
        assert untimed.outcome == "failed"
        assert cause in untimed.why
        assert str(folder) not in untimed.why


@exhaustive
def test_a_gpu_that_takes_no_second_process_fails_only_the_users_row(folder):
    run_bench(
        folder, *STAND_IN, SMALL, "--kernel=mine.py:right", "-k", "user or cublas", EXCLUSIVE="1"
    )
    (untimed,) = latest(folder).untimed.values()
    assert untimed.why == "its process could not start on the GPU: AssertionError: the GPU is busy"


@exhaustive
def test_a_hang_ends_at_the_limit_and_the_next_problem_gets_a_new_process(folder):
    (folder / "slow.py").write_text(
        "from mine import hangs, right\nf = lambda a, b: (hangs if len(a) == 64 else right)(a, b)"
    )
    work = SMALL, "--shape=32", "-k", "user"
    run_bench(folder, *STAND_IN, *work, "--kernel=slow.py:f", "--kernel-timeout=30")
    run = latest(folder)
    assert [x.why for x in run.untimed.values()] == ["did not finish in 30 s: see --kernel-timeout"]
    assert [key.shape for key in run.timings] == [(32, 32, 32)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kernel=mine.py"], "give FILE.py:FUNCTION or FILE.cu:STAGE"),
        (["--kernel=yours.py:f"], "there is no file"),
        (["--kernel=mine.py:right", "--kernel=other/mine.py:right"], "would share a row"),
        (["--kernel=mine.py:right", "--fp8=256"], "takes none of these problems"),
        (["--kernel=mine.py:right", "--kernel-timeout=0"], "not a positive number of seconds"),
    ],
)
def test_a_bad_request_is_a_usage_error(folder, arguments, message):
    (folder / "other").mkdir()
    shutil.copy(folder / "mine.py", folder / "other")
    done = run_bench(folder, *STAND_IN, *arguments)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stdout


def test_without_a_gpu_it_does_not_pass(folder):
    done = run_bench(folder, "--kernel=mine.py:right", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--kernel needs a CUDA GPU" in done.stdout


@pytest.mark.parametrize(
    "typed", ["a:b.CU:Warp-Tiled", " a:b.CU :: s07_warp_tiled ", "~/a:b.CU:s07_warp_tiled.cu"]
)
def test_a_kernel_is_read_as_it_is_typed(tmp_path, monkeypatch, typed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a:b.CU").touch()
    assert UserKernel.parse(typed) == UserKernel(tmp_path / "a:b.CU", "warp_tiled")


@pytest.mark.parametrize("transpose", [False, True])
def test_a_copy_of_every_triton_lesson_loads_and_knows_its_origin(tmp_path, transpose):
    for name, stage in (TRANSPOSES if transpose else GEMM_STAGES).items():
        path = tmp_path / f"{name}.py"
        copy_of_lesson(name, "triton", path, transpose=transpose)
        function = "transpose" if transpose else "matmul" if name in STAGES else "KERNEL"
        kernel = UserKernel(path, function)
        assert kernel.origin() == Origin(name, transpose)
        assert kernel.load().needs == stage.triton.needs


def test_inspect_shows_a_changed_copy_beside_its_lesson(tmp_path):
    copy_of_lesson("shared_tiling", "cuda", tmp_path / "mine.cu")
    (tmp_path / "mine.cu").write_bytes(
        b'\xef\xbb\xbf#include "extra.cuh"\r\n' + (tmp_path / "mine.cu").read_bytes()
    )
    (tmp_path / "extra.cuh").write_text("#define __syncthreads() __nanosleep(77)\n")
    done = gemm_suite("inspect", "--kernel", f"{tmp_path}/mine.cu:shared_tiling", "--show=ptx")
    yours, lesson = done.stdout.split("// ==== CUDA ====")
    assert "nanosleep" in yours
    assert "nanosleep" not in lesson

    copy_of_lesson("multistage", "triton", tmp_path / "mine.py", "stages=3", "stages=2")
    table = gemm_suite("inspect", f"{tmp_path}/mine.py:matmul").stdout
    assert table.index("yours") < table.index("Triton")
    assert table.index("stages=2") < table.index("stages=3")


@pytest.mark.parametrize(
    ("stage", "file", "old", "new", "cause"),
    [
        ("shared_tiling", "k.cu", "sum +=", "total +=", 'identifier "total" is undefined'),
        ("persistent", "k.py", "row * BM,", "rov * BM,", "rov is not defined"),
        ("persistent", "k.py", "(BM, BN), tl", "(BM, 3), tl", "power of 2"),
        ("persistent", "k.py", "import torch", "import torhc", "No module named 'torhc'"),
    ],
)
def test_a_compile_error_names_the_users_line(tmp_path, stage, file, old, new, cause):
    is_cuda = file.endswith(".cu")
    line = copy_of_lesson(stage, "cuda" if is_cuda else "triton", tmp_path / file, old, new)
    done = gemm_suite("inspect", f"--kernel={tmp_path / file}:{stage if is_cuda else 'matmul'}")
    assert done.exit_code == 1
    assert f"Error: {file}:{line}: " in done.stderr
    assert cause in done.stderr


def test_an_error_in_our_template_names_the_users_line_too(tmp_path):
    change = "copy_slab(a_slab, a,", "copy_slab(a_slab, c,"
    line = copy_of_lesson("shared_tiling", "cuda", tmp_path / "k.cu", *change)
    assert f"k.cu:{line}: " in gemm_suite("inspect", f"{tmp_path}/k.cu:shared_tiling").stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.py:right", "no copy of a lesson"),
        ("copy.py:gemm_naive", "name the function that launches it"),
        ("copy.cu:naif", "Did you mean naive?"),
        ("copy.cu:shared_tile", "add --transpose"),
        ("copy.cu:matmul", "name the stage that copy.cu copies"),
    ],
)
def test_inspect_says_what_it_cannot_take(folder, name, message):
    copy_of_lesson("naive", "triton", folder / "copy.py")
    copy_of_lesson("naive", "cuda", folder / "copy.cu")
    done = gemm_suite("inspect", "--kernel", folder / name)
    assert (done.exit_code, done.stdout) == (1, "")
    assert message in done.stderr

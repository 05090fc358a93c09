"""`--kernel` with real kernels, streams, graphs and faults."""

import shutil

import pytest
import torch

from gemm_suite.analysis.runs import load_run
from tests import users_kernels
from tests.command import run_bench
from tests.gpu.requirements import this_device
from tests.users_kernels import copy_of_lesson

SHAPE = "--shape=1000x520x272"


@pytest.fixture
def bench(tmp_path):
    shutil.copy(users_kernels.__file__, tmp_path / "mine.py")

    def bench(*arguments):
        done = run_bench(tmp_path, f"--gpu={torch.cuda.current_device()}", *arguments)
        saved = sorted(tmp_path.glob("results/*/*.json"))
        assert saved, done.stdout
        return load_run(saved[-1])

    return bench


def assert_only_these_fail(run, causes):
    found = {key.stage: f"{x.outcome}: {x.why}" for key, x in run.untimed.items()}
    assert found.keys() == causes.keys(), found
    for row, cause in causes.items():
        assert found[row].startswith("failed"), found
        assert cause in found[row], found
    assert any(key.backend == "cublas" for key in run.timings)


@pytest.mark.parametrize(
    "causes",
    [
        {
            "leaves_work_on_another_stream": "another stream",
            "caches_until_torch_sees_a_change": "after a replay of its CUDA graph",
            "waits_for_the_gpu": "cannot be captured in a CUDA graph: mine.py:",
        },
        {
            "caches_its_result": "keeps something from an earlier call",
            "changes_b": "changed its input",
            "writes_past_its_result": "guard band after its result",
            "rounds_to_11_bits": "too few bits",
        },
    ],
    ids=["graphs", "calls"],
)
def test_a_function_with_a_fault_gets_no_time(bench, causes):
    kernels = (f"--kernel=mine.py:{name}" for name in (*causes, "right_on_a_joined_stream"))
    run = bench(SHAPE, "--dtype=fp32", *kernels, "-k", "user or cublas")
    assert_only_these_fail(run, {f"mine.{name}": cause for name, cause in causes.items()})
    assert next(iter(run.timings)).stage == "mine.right_on_a_joined_stream"


def test_a_hang_leaves_the_gpu_to_the_other_rows(bench):
    run = bench(SHAPE, "--kernel=mine.py:hangs", "--kernel-timeout=15", "-k", "user or cublas")
    assert_only_these_fail(run, {"mine.hangs": "did not finish in 15 s"})


def test_a_changed_cuda_lesson_fails_with_the_cause(bench, tmp_path):
    changes = {
        "wild": ("*c.at(top + row, left + col) =", "*(float*)64 =", "illegal memory access"),
        "spills": ("c.contains(top + row, left + col)", "left + col < c.cols", "guard band after"),
        "short": ("k0 < a.cols", "k0 + BK <= a.cols", "of K were left out"),
        "typo": ("sum +=", "total +=", "typo.cu:"),
    }
    for stem, (old, new, _) in changes.items():
        copy_of_lesson("shared_tiling", "cuda", tmp_path / f"{stem}.cu", old, new)
    kernels = (f"--kernel={stem}.cu:shared_tiling" for stem in changes)
    run = bench("--shape=1001x520x275", *kernels, "-k", "shared_tiling or cublas")
    assert_only_these_fail(run, {f"{stem}.shared_tiling": x[2] for stem, x in changes.items()})


def test_copies_of_lessons_of_each_kind_are_timed(bench, tmp_path):
    if this_device().capability != 90:
        pytest.skip("needs Hopper")
    copy_of_lesson("stream_k", "cuda", tmp_path / "flags.cu")
    copy_of_lesson("block_scales", "cuda", tmp_path / "fp8.cu")
    copy_of_lesson("grouped", "triton", tmp_path / "experts.py")
    copy_of_lesson("swizzled", "triton", tmp_path / "flip.py", transpose=True)
    copy_of_lesson("fused_epilogue", "triton", tmp_path / "layer.py")
    names = "flags.cu:stream_k fp8.cu:block_scales experts.py:KERNEL flip.py:transpose"
    kernels = (f"--kernel={name}" for name in (*names.split(), "layer.py:KERNEL"))
    run = bench(*kernels, "-k", "user")
    assert not run.untimed
    assert {key.op for key in run.timings} == {"fp8", "grouped", "linear", "matmul", "transpose"}

import re

import pytest

from gemm_suite.analysis.runs import load_run
from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.analysis.table import format_run
from gemm_suite.registry.stages import GEMM_STAGES
from tests.command import run_pytest
from tests.files import PUBLISHED_RUN, PUBLISHED_SURVEYS, ROOT
from tests.marks import exhaustive, quick_if


def run(*arguments):
    return run_pytest(*arguments, CUDA_VISIBLE_DEVICES="")


@pytest.mark.parametrize("flag", ["--benchmark-only", quick_if(False, "--benchmark-compare")])
def test_says_so_once_and_shows_the_recorded_table(flag, tmp_path):
    done = run(flag, f"--benchmark-storage={tmp_path}")
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("No CUDA GPU") == 1
    assert done.stdout.index("RECORDED, not measured here") < done.stdout.index("TFLOP/s")
    assert done.stdout.splitlines()[-1].startswith("torch copy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flag", "paths"), [("--benchmark-only", [PUBLISHED_RUN]), ("--survey", PUBLISHED_SURVEYS)]
)
def test_shows_the_kind_of_run_asked_for_and_flags_other_sources(flag, paths):
    _, *records = run(flag).stdout.split("RECORDED, not measured here: ")
    shown = {ROOT / record.splitlines()[0]: record for record in records}
    assert set(paths) <= set(shown)
    assert {path.name for path in shown} == {paths[0].name}
    for path, record in shown.items():
        is_outdated = load_run(path).kernel_sources != kernel_sources_digest()
        assert ("other kernel sources" in record) == is_outdated


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--shape=4096x4096", "'4096x4096' is not a shape"),
        ("--dtype=int8", "'int8' is not one of bf16, fp16, fp32"),
        ("--benchmark-compare-fail=median:5%", "needs a CUDA GPU"),
    ],
)
def test_a_bad_request_is_a_usage_error(argument, message):
    done = run("--benchmark-only", argument)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stdout


def test_the_options_select_among_the_recorded_rows():
    done = run("--dtype=torch.bfloat16", "--layout=NT", "--gpu=h100", "-k", "wmma and triton")
    assert done.stdout.count("RECORDED") == 1
    assert set(re.findall(r"^(\w+) +\| +\|", done.stdout, re.MULTILINE)) == {"wmma"}
    assert "fp32" not in done.stdout


@exhaustive
def test_it_says_what_has_no_record():
    assert "No recorded benchmark matches" in run("--shape=77").stdout
    assert (
        "no record: 1, such as bf16-77" in run("--shape=77", "--shape=2048", "--dtype=bf16").stdout
    )


def test_the_ladder_is_printed_in_reading_order():
    rows = [line.split()[0] for line in format_run(load_run(PUBLISHED_RUN)) if " |" in line]
    lessons = [name for name in dict.fromkeys(rows) if name in GEMM_STAGES]
    assert lessons.pop(lessons.index("pipelined") + 1) == "split_precision"  # it is fp32
    assert lessons == [name for name in GEMM_STAGES if name != "split_precision"]


@exhaustive
def test_plain_pytest_has_the_tests_and_no_benchmarks():
    listing = run("--collect-only", "-q").stdout
    assert "tests/offline/test_check.py" in listing
    assert "benchmarks.py" not in listing

"""`--survey`: from the command to its saved run and tables."""

import pytest

from gemm_suite.analysis.runs import load_run
from gemm_suite.analysis.table import format_run
from tests.command import run_pytest
from tests.offline.stand_in_bench import SECONDS, SLOWDOWN_AT_THE_CAP


@pytest.fixture
def survey(tmp_path):
    def survey(*arguments, **environment):
        options = "-p", "tests.offline.stand_in_bench", f"--benchmark-storage={tmp_path}"
        done = run_pytest("--survey", *options, *arguments, **environment)
        saved = list(tmp_path.glob("*/*.json"))
        assert len(saved) == 1, done.stdout
        return done, load_run(*saved)

    return survey


def cells(output, label):
    line = next(line for line in output.splitlines() if line.startswith(f"{label} "))
    return [" ".join(cell.split()) for cell in line.split("|")[1:]]


def test_every_family_is_saved_and_summed_up(survey):
    done, run = survey()
    assert done.returncode == 0, done.stdout
    assert cells(done.stdout, "random matmul") == ["2.000 2.000 0 of 200", "0.500 0.500 200 of 200"]
    assert cells(done.stdout, "fused linear") == ["2.000 2.000 0 of 2", "0.500 0.500 2 of 2"]
    assert cells(done.stdout, "bf16-1x4096x4096-nt matmul") == ["100.00 2.000", "400.00 0.500"]
    assert done.stdout.endswith("\n".join(format_run(run)) + "\n")

    sustained = [key for key in run.keys if key.sustained]
    assert [key.id for key in sustained] == run.families["sustained"]
    for key in sustained:
        assert run.timings[key].seconds == pytest.approx(SECONDS[key.backend] * SLOWDOWN_AT_THE_CAP)


def test_an_untested_triton_and_its_broken_kernels_head_the_run(survey):
    done, run = survey("-k", "small", UNTESTED_TRITON="3.60.0")
    header, _, tables = done.stdout.partition("Saved as")
    for text in (header, tables, "\n".join(run.caveats)):
        assert "Triton 3.60.0 is untested" in text
        assert "fitted_tiles: Triton 3.60.0 cannot import it (ModuleNotFoundError" in text


def test_a_family_that_failed_or_was_not_reached_gets_no_mean(survey):
    done, run = survey("-k", "layouts or small or ragged", "-x", WRONG_AT_M="256")
    assert done.returncode == 1, done.stdout
    assert list(run.families) == ["layouts", "small", "ragged"]
    assert cells(done.stdout, "layouts matmul") == ["2.000 2.000 0 of 3", "0.500 0.500 3 of 3"]
    assert cells(done.stdout, "small matmul") == ["2 of 3 not timed"] * 2
    assert cells(done.stdout, "ragged matmul") == ["2 of 2 not timed"] * 2


def test_a_benchmark_is_found_by_its_name_under_any_path(survey):
    wanted = "bf16-32x32x32-nt-matmul-cuda"
    _, run = survey(f"tests/benchmarks/test_speed.py::test_gemm[{wanted}]")
    assert [key.id for key in run.keys] == [wanted]


def test_what_does_not_fit_is_skipped_and_named(survey):
    done, run = survey("-k", "small or ragged", FREE_GIB="4")
    assert done.returncode == 0, done.stdout
    assert {key.shape for key in run.untimed} == {(4096, 50257, 768)}
    assert {x.outcome for x in run.untimed.values()} == {"skipped"}
    assert (4095, 4097, 4093) in {key.shape for key in run.timings}
    assert "4096x50257x768 in bf16 is too big" in done.stdout
    assert cells(done.stdout, "ragged matmul") == ["1 of 2 not timed"] * 2


@pytest.mark.parametrize(("shape", "status"), [("ragged", 0), ("4096x50257x768", 4)])
def test_only_a_shape_typed_by_itself_is_refused_as_too_big(tmp_path, shape, status):
    options = "-p", "tests.offline.stand_in_bench", f"--benchmark-storage={tmp_path}"
    done = run_pytest(*options, f"--shape={shape}", "-k", "matmul-", FREE_GIB="4")
    assert done.returncode == status, done.stdout
    assert "has 4.0 GiB free" in " ".join(done.stdout.split())


def test_a_gpu_without_bf16_is_surveyed_in_fp16(survey):
    _, run = survey("-k", "small", SM="75")
    assert {key.dtype for key in run.timings} == {"fp16"}

"""`gemm-suite tune` on a stand-in GPU, whose times follow other prices, and the file it writes."""

import dataclasses
import json
import warnings

import pytest
import torch
from typer.testing import CliRunner

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES
from gemm_suite.cli import tune as command
from gemm_suite.cli.app import app
from gemm_suite.registry.public import APIS
from gemm_suite.triton_kernels.core.checks import arguments
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.core.select import prices
from gemm_suite.tuning import fit, tune
from gemm_suite.tuning.samples import Sample
from tests.api.stand_in import pretend_the_cpu_is_a_gpu

GPU = dataclasses.replace(ARCHITECTURES[89].device, name="NVIDIA Stand-in 4090")
DEEP = Problem.dense(64, 64, 16384, torch.half)


def with_dear_splits():
    return {
        name: own._replace(split=300.0) if name.endswith(("_mma", "_fma")) else own
        for name, own in prices.load_prices().items()
    }


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMM_SUITE_PRICES", str(tmp_path / "prices"))
    prices.prices_for.cache_clear()
    yield tmp_path / "prices/nvidia-stand-in-4090.json"
    prices.prices_for.cache_clear()


@pytest.fixture
def run(monkeypatch):
    timed = []

    def run(truth, *arguments, interrupt_at=None):
        def measure(samples):
            for sample in samples:
                if len(timed) == interrupt_at:
                    raise KeyboardInterrupt
                timed.append(sample._replace(microseconds=sample.observation().predicted(truth)))
                yield timed[-1]

        def ratio(job, backend, plan):
            return 100 / Sample.of(plan, job.problem).observation().predicted(truth)

        monkeypatch.setattr(tune, "measure", measure)
        monkeypatch.setattr(tune, "_ratio", ratio)
        prices.prices_for.cache_clear()
        return CliRunner().invoke(app, ["tune", *arguments])

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(command, "describe_device", lambda _: GPU)
    monkeypatch.setattr(fit, "_ITERATIONS", 30)
    stand_ins = {
        "why_too_big": lambda *_: None,
        "Bench": lambda job, _: job,
        "compiled_ahead": lambda samples: (x for x in samples),
        "_FITTED": 24,
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(tune, name, value)
    run.timed = timed
    return run


def splits_chosen():
    prices.prices_for.cache_clear()
    return dataclasses.replace(APIS["cuda"].library).select(DEEP, GPU).config.splits


def test_it_learns_what_the_built_in_prices_get_wrong_and_explain_says_so(run, file, monkeypatch):
    assert splits_chosen() > 1
    done = run(with_dear_splits())
    assert done.exit_code == 0, done.output
    rows = [line.split() for line in done.stdout.splitlines() if line.split()[1:2] == ["bf16"]]
    assert [row[-1] for row in rows] == ["kept", "kept"]
    assert min(float(after) / float(before) for *_, before, after, _ in rows) > 1.1
    assert list(file.parent.iterdir()) == [file]
    assert splits_chosen() == 1

    pretend_the_cpu_is_a_gpu(monkeypatch)
    x = torch.ones(64, 64)
    assert APIS["triton"].explain(x, x).prices == "built-in"
    assert APIS["triton"].explain(x, x, precision="tf32").prices == "built-in"
    monkeypatch.setattr(arguments, "describe_device", lambda _: GPU)
    assert APIS["triton"].explain(x, x).prices == str(file)
    assert APIS["triton"].explain(x, x, precision="tf32").prices == ""


def test_prices_that_are_no_better_are_not_saved(run, file):
    done = run(prices.load_prices())
    assert "Nothing was better" in done.stdout
    assert not list(file.parent.iterdir())


def test_it_resumes_without_timing_a_problem_again(run, file):
    first = run(with_dear_splits(), interrupt_at=150)
    assert (first.exit_code, file.exists()) == (130, False)
    earlier = {sample.problem for sample in run.timed}
    second = run(with_dear_splits())
    assert "Resuming with 150 samples" in second.stderr
    assert run.timed[150:]
    assert not earlier & {sample.problem for sample in run.timed[150:]}
    assert file.exists()


def test_it_stops_in_time(run, monkeypatch):
    monkeypatch.setattr(tune.time, "monotonic", lambda: len(run.timed) / 2)
    assert run(with_dear_splits(), "--minutes=1").exit_code == 0
    assert len(run.timed) / 2 == pytest.approx(0.6 * 60, abs=1)


@pytest.mark.parametrize("minutes", ["0", "11", "nan"])
def test_other_times_are_refused(run, minutes):
    assert "--minutes must be from 1 to 10" in run({}, f"--minutes={minutes}").stderr


def test_an_unusable_folder_is_reported_before_measuring(run, file):
    file.parent.write_text("not a folder")
    assert "set GEMM_SUITE_PRICES" in run({}).stderr
    assert not run.timed


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x | {"format_version": 2}, "its format_version is 2"),
        (lambda x: x | {"model": "older"}, "its model is 'older'"),
        (lambda x: x | {"gpu": "another"}, "its gpu is 'another'"),
        (lambda x: x | {"prices": {"cuda.fitted_mma": {"launch": 1}}}, "damaged"),
        (lambda x: x | {"prices": {"cuda.fitted_mma": x["prices"]["cuda.split_k"]}}, "damaged"),
        (lambda x: json.loads(json.dumps(x).replace("300.0", "NaN")), "damaged"),
        (lambda x: [x], "damaged"),
        (lambda x: None, "damaged"),
    ],
)
def test_a_bad_file_gives_one_warning_and_the_built_in_prices(file, spoil, cause):
    file.parent.mkdir()
    file.write_bytes(prices.as_tuned_file(GPU.name, with_dear_splits()))
    assert splits_chosen() == 1
    spoiled = spoil(json.loads(file.read_bytes()))
    file.write_bytes(json.dumps(spoiled).encode() if spoiled else b"\xff{")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert splits_chosen() > 1
        dataclasses.replace(APIS["triton"].library).select(DEEP, GPU)
    (warning,) = caught
    assert cause in str(warning.message)
    assert prices.prices_for(GPU.name).source == "built-in"

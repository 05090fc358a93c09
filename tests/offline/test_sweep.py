"""A sweep's configs, predictions and findings. The times here are made up."""

import dataclasses
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES, H100
from gemm_suite.analysis.runs import Untimed, load_run
from gemm_suite.analysis.sweep import findings, prediction
from gemm_suite.analysis.sweep.depth import deeper_and_slower
from gemm_suite.analysis.sweep.prediction import predicted_seconds
from gemm_suite.analysis.sweep.saved import Conditions, Timed, load_sweep
from gemm_suite.analysis.sweep.space import BACKENDS, Point, points, problem_of, why_impossible
from gemm_suite.cli.app import app
from gemm_suite.cli.calibrate import fit_to
from gemm_suite.references.nvcc import why_cannot_build
from gemm_suite.registry.public import MODELLED
from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.select.cost import Prices, microseconds
from gemm_suite.tuning import short_sweeps
from gemm_suite.tuning.journal import open_journal
from gemm_suite.tuning.tasks import Compiler, Fits
from tests.files import PUBLISHED_RUN
from tests.marks import exhaustive

HOPPER, CUBE = ARCHITECTURES[90], problem_of((4096, 4096, 4096))


def multistage(*sizes, backend="cuda"):
    return Point(backend, "multistage", Config(*sizes))


def timed(seconds, predicted, blocks_per_sm=1):
    return Timed(seconds, 1.0, 1e-7, predicted, True, blocks_per_sm)


def save(path, outcomes, shape=(4096, 4096, 4096)):
    run = load_run(PUBLISHED_RUN)
    with open_journal(path, Conditions(shape, run.gpu, run.versions, "older")) as journal:
        for point, outcome in outcomes.items():
            journal.record(point, outcome)
    return path


OUTCOMES = {
    multistage(128, 128, 64, 4, 2): timed(3e-4, 3.3e-4, 3),
    multistage(128, 128, 64, 4, 3): timed(2e-4, 2.4e-4, 2),
    multistage(128, 128, 64, 4, 4): timed(2.5e-4, 2.3e-4, 1),
    multistage(256, 256, 64, 4, 4): Untimed("dropped", "needs 5 bytes"),
    multistage(256, 256, 64, 4, 5): Untimed("dropped", "needs 60 bytes"),
    multistage(64, 64, 64, 4, 5): Untimed("failed", "<b>*wrong*</b>"),
}


@pytest.mark.parametrize("sm", [80, 86, 90])
def test_over_a_thousand_configs_are_dropped_or_predicted(sm):
    architecture = ARCHITECTURES[sm]
    device = architecture.device
    everything = [point for backend in BACKENDS for point in points(backend, CUBE, device)]
    possible = [point for point in everything if not why_impossible(point, CUBE, device)]
    assert len(set(everything)) == len(everything) > 1000
    assert 200 < len(possible) < len(everything)
    for point in possible:
        assert point.config.pipeline_bytes(CUBE.itemsize) <= device.shared_bytes
        assert 1e-4 < predicted_seconds(point, CUBE, architecture) < 1e-2


@pytest.mark.parametrize("backend", ["cuda", "triton"])
def test_the_librarys_choice_is_a_rival_and_has_the_librarys_prediction(backend):
    model = MODELLED[f"{backend}.fitted_tiles"].choose_config
    expected, config = min(model.predictions(CUBE, H100), key=lambda entry: entry[0])
    point = Point(backend, "fitted_tiles", config)
    assert point in points(backend, CUBE, H100)
    assert predicted_seconds(point, CUBE, HOPPER) == pytest.approx(expected / 1e6)


def test_depth_is_predicted_to_pay_until_it_costs_a_block():
    def predicted(*sizes):
        return predicted_seconds(multistage(*sizes), CUBE, HOPPER)

    assert predicted(256, 128, 64, 8, 4) < predicted(256, 128, 64, 8, 3)  # one block at both
    assert predicted(128, 128, 64, 4, 4) > predicted(128, 128, 64, 4, 3)  # one block, not two


def test_impossible_configs_are_dropped_with_the_rule():
    assert "shared memory for 5" in why_impossible(multistage(256, 128, 64, 8, 5), CUBE, H100)
    assert "256 registers" in why_impossible(multistage(256, 128, 32, 4, 2), CUBE, H100)
    compiler = Compiler(CUBE, HOPPER)
    assert compiler(multistage(128, 128, 64, 4, 3)) == Fits(2)
    assert compiler(multistage(128, 128, 64, 4, 4)) == Fits(1)
    assert compiler(multistage(64, 64, 32, 8, 2)).startswith("the warps must divide the tile")
    too_wide = Config(256, 192, 64, 12, 3, swapped=True)
    assert "the 128 registers" in compiler(Point("triton", "fitted_tiles", too_wide))


@exhaustive
def test_the_width_of_cutlasss_stores_reaches_its_code():
    if reason := why_cannot_build():
        pytest.skip(reason)
    narrow, wide = (Point("cutlass", "sm80", Config(128, 128, 32, 4, 3), n) for n in (1, 8))
    libraries = [x.plan(CUBE, H100).build.library().read_bytes() for x in (narrow, wide)]
    assert [b"LinearCombinationIfLi8E" in library for library in libraries] == [False, True]


def test_findings():
    assert list(findings.fastest_rows(OUTCOMES)) == [
        ["CUDA multistage", "multistage bm=128 bn=128 bk=64 warps=4 stages=3", "200.0 µs", "1.000"]
    ]
    assert list(findings.accuracy_rows(OUTCOMES)) == [
        ["CUDA multistage", "3", "10.0%", "25.0%", "fitted"]
    ]
    assert list(findings.drop_reasons(OUTCOMES)) == ["2 dropped, such as: needs 5 bytes"]


def test_several_kernels_get_a_row_together():
    outcomes = OUTCOMES | {multistage(128, 128, 64, 4, 3, backend="triton"): timed(1e-4, 3e-4)}
    assert list(findings.accuracy_rows(outcomes))[-1] == ["all", "4", "15.0%", "150.0%", "fitted"]


def test_losses_from_depth_are_shown_whether_predicted_or_missed():
    outcomes = OUTCOMES | {
        multistage(64, 64, 64, 4, 2): timed(4e-4, 4e-4, 4),
        multistage(64, 64, 64, 4, 3): timed(4e-4, 4.2e-4, 3),
        multistage(64, 64, 64, 4, 4): timed(4.4e-4, 4.8e-4, 2),
    }
    counts, predicted, missed = deeper_and_slower(outcomes)
    assert "In 3 of 6 such pairs" in counts
    assert "for 2 of them, and wrongly for 1 more" in counts
    assert "Measured: 400.0 µs to 440.0 µs" in predicted
    assert "from 3 to 4 stages and so from 2 blocks to 1" in missed
    assert "Measured: 200.0 µs to 250.0 µs. Predicted: 240.0 µs to 230.0 µs." in missed


def test_a_slower_depth_with_as_many_blocks_is_not_blamed_on_them():
    level = {
        point: dataclasses.replace(outcome, blocks_per_sm=1)
        for point, outcome in OUTCOMES.items()
        if isinstance(outcome, Timed)
    }
    assert not list(deeper_and_slower(level))


def test_the_report_shows_a_sweep_and_flags_its_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = save(Path("results/gpu/sweep.jsonl"), OUTCOMES)
    save(Path("results/gpu/untimed.jsonl"), {})
    assert load_sweep(path).outcomes == OUTCOMES
    done = CliRunner().invoke(app, ["report"])
    assert done.exit_code == 0, done.output
    page = Path("report/sweeps.md").read_text(encoding="utf-8")
    assert [image.name for image in Path("report").glob("*.png")] == ["model-sweep-1.png"]
    for text in ("](model-sweep-1.png)", "sweep 1 (other kernel sources)", "| 10.0% | 25.0% |"):
        assert text in page
    assert "No config was timed" in page
    assert r"FAILED: \<b\>\*wrong\*" in page


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"sweep_format_version": 1', '"sweep_format_version": 2', "has format version 2"),
        ('"seconds": 0.0003', '"seconds": -1', "is damaged on line"),
        ('"bm": 128', '"bm": "x"', "is damaged"),
        ('{"backend"', "{backend", "cannot be read"),
    ],
)
def test_the_report_names_a_damaged_sweep(tmp_path, old, new, cause):
    path = save(tmp_path / "sweep.jsonl", OUTCOMES)
    path.write_text(path.read_text().replace(old, new, 1))
    done = CliRunner().invoke(app, ["report", str(path), "--out", str(tmp_path / "report")])
    assert done.exit_code == 1
    assert f"{path} {cause}" in done.stderr


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.rstrip("\n"),
        lambda text: text + "\n \n",
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
    ],
)
def test_a_sweep_as_an_editor_saves_it_is_read_whole(tmp_path, resave):
    path = save(tmp_path / "sweep.jsonl", OUTCOMES)
    whole = load_sweep(path)
    path.write_bytes(resave(path.read_text()).encode())
    assert load_sweep(path) == whole


def test_a_sweep_that_breaks_off_gets_a_warning(tmp_path):
    path = save(tmp_path / "sweep.jsonl", OUTCOMES)
    path.write_bytes(path.read_bytes()[:-9])
    assert len(load_sweep(path).outcomes) == len(OUTCOMES) - 1
    done = CliRunner().invoke(app, ["report", str(path), "--out", str(tmp_path / "report")])
    assert done.exit_code == 0
    assert f"breaks off in line {len(OUTCOMES) + 1}" in done.stderr


@pytest.mark.parametrize("third", ["{oops", "[]", '{"backend": "cuda"}'])
def test_damage_is_reported_on_its_line(tmp_path, third):
    path = save(tmp_path / "sweep.jsonl", OUTCOMES)
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines[:2], third, *lines[2:]]))
    with pytest.raises(ValueError, match=r"line 3\b"):
        load_sweep(path)
    path.write_text("\n")
    with pytest.raises(ValueError, match="it is empty"):
        load_sweep(path)


@exhaustive
def test_prices_fitted_to_sweeps_predict_another_shape(tmp_path):
    def truth(point, problem):
        prices = Prices(mma=0.8, latency=1.1)
        return microseconds(prediction.work(point, problem, HOPPER), prices)

    some = [point for point in points("cuda", CUBE, H100)[:432:7] if point.accumulators < 256]
    samples = []
    for shape in ((side,) * 3 for side in (1024, 2048, 8192)):
        outcomes = {point: timed(truth(point, problem_of(shape)) / 1e6, 1) for point in some}
        samples += short_sweeps.load(save(tmp_path / f"{shape[0]}.jsonl", outcomes, shape))
    with pytest.raises(ValueError, match="several problems"):
        fit_to(samples[: len(some)], tmp_path / "prices.json")
    fit_to(samples, tmp_path / "prices.json")
    fitted = Prices(**json.loads((tmp_path / "prices.json").read_text())["cuda.multistage"])
    for point in some:
        predicted = microseconds(prediction.work(point, CUBE, HOPPER), fitted)
        assert predicted == pytest.approx(truth(point, CUBE), rel=0.05)

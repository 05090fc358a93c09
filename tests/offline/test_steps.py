"""One idea means one change, and `inspect A B` shows both."""

import re
from argparse import Namespace
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from gemm_suite.analysis.inspection.architectures import DEVICES, H100
from gemm_suite.analysis.inspection.comparison import Comparison
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.analysis.naming import TWINS
from gemm_suite.analysis.recorded import recorded_run
from gemm_suite.cli.app import app
from gemm_suite.measuring.cases import cases
from gemm_suite.measuring.options import SELECTORS
from gemm_suite.measuring.selection import selected_jobs
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES
from gemm_suite.registry.steps import STEPS, TRANSPOSE_STEPS, UNTUNED, untuned
from tests.marks import exhaustive

every_step = pytest.mark.parametrize(
    ("name", "step"),
    [pytest.param(*x, id=f"{x[1].op}-{x[0]}") for x in (*STEPS.items(), *TRANSPOSE_STEPS.items())],
)
DEFAULT_ROWS = {
    (x.key.op, x.key.shape, x.key.stage, x.key.backend)
    for x in cases(selected_jobs(Namespace(**dict.fromkeys(SELECTORS))))
}


def comparison_of(name, step, device=H100):
    return Comparison.of((step.after, name), device, step.op == "transpose")


def inspect(*arguments):
    done = CliRunner().invoke(app, ["inspect", *arguments], env={"COLUMNS": "200"})
    assert done.exit_code == 0, done.output
    return done.stdout


def test_every_stage_but_the_first_follows_an_earlier_one():
    for stages, steps in ((list(GEMM_STAGES), STEPS), (list(TRANSPOSES), TRANSPOSE_STEPS)):
        assert list(steps) == stages[1:]
        assert all(step.after in stages[: stages.index(name)] for name, step in steps.items())


@every_step
def test_a_config_differs_from_its_neighbours_only_for_a_stated_reason(name, step):
    for backend in TWINS:
        stated = [
            x for kind in (step.needs, step.retunes) if kind.why for x in kind.fields(backend)
        ]
        differing = comparison_of(name, step).differing_fields(backend)
        assert sorted(differing) == sorted(stated), f"{backend}: say why in registry/steps.py"


@every_step
def test_the_default_run_shows_the_idea_and_the_retuning_apart(name, step):
    comparison = comparison_of(name, step)
    for backend in TWINS:
        row, retuned = (step.op, step.shape), step.retunes.fields(backend)
        assert (*row, name, backend) in DEFAULT_ROWS
        assert ((*row, name + UNTUNED, backend) in DEFAULT_ROWS) == bool(retuned)
        if name != "fp8_wgmma":  # the stage before it takes no FP8
            assert (*row, step.baseline or step.after, backend) in DEFAULT_ROWS
        held = vars(comparison.after.plan(untuned(name, step, backend), H100).config)
        before = vars(comparison.before.plan(backend, H100).config)
        assert {x for x in held if held[x] != before[x]} == set(step.needs.fields(backend))


@exhaustive
@every_step
def test_an_untuned_row_compiles_or_is_refused_on_any_gpu(name, step):
    """Turing's and Ada's shared memory bring other configs."""
    for device in (x for x in DEVICES if x.capability in (75, 89, 90)):
        for backend in filter(step.retunes.fields, TWINS):
            subject = comparison_of(name, step, device).after
            try:
                plan = subject.plan(untuned(name, step, backend), device)
            except ValueError:
                assert device != H100
            else:
                assert name in compile_plan(plan).name


def test_two_stages_show_their_diff_config_speeds_and_counters():
    output = inspect("naive", "coalesced")
    assert "-  const int row = tile.row * BM + threadIdx.x % BM;" in output
    assert "+    rows, cols = row * BM + thread // BN" in output
    assert re.search(r"both +bm 32 → 16, .* retuned: ", output)
    assert re.search(r"sectors per load +16\.5 → 2\.50 ", output)
    key = Comparison.of(("naive", "coalesced"), H100).after.key("cuda")
    slow, fast = (recorded_run().timings[x].seconds for x in (replace(key, stage="naive"), key))
    assert f"×{slow / fast:.2f}" in output
    assert "RECORDED" in output


def test_the_recorded_run_has_every_step_on_its_own_shape():
    recorded = {(x.op, x.shape, x.stage, x.backend) for x in recorded_run().timings}
    assert {row for row in DEFAULT_ROWS if row[3] in TWINS} <= recorded


def test_any_two_stages_can_be_compared():
    output = inspect("double_buffered", "s10")
    assert "bank conflicts" in output
    assert "retuned" not in output  # they are no neighbours
    assert "(Gluon)" in output
    assert "GB/s" in inspect("naive", "swizzled", "--transpose")
    assert "fitted_tiles.cu" in inspect("persistent", "matmul")


def test_another_shape_never_gets_the_recorded_ones_speeds():
    output = inspect("naive", "coalesced", "--shape", "100")
    assert "no recorded speeds" in output
    assert "TFLOP/s" not in output

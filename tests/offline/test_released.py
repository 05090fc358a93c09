"""What a release saved keeps opening. Add samples to `released`, but never edit one."""

import csv
import json
from dataclasses import asdict

import pytest
import typer
from typer.testing import CliRunner

from gemm_suite.analysis.sweep.saved import load_sweep
from gemm_suite.cli.app import app
from tests.files import RELEASED

RUN, SWEEP = RELEASED / "run_1.json", RELEASED / "sweep_1.jsonl"


def test_a_run_of_format_1_reaches_the_report_whole(tmp_path):
    arguments = ["report", str(RUN), str(SWEEP), "--no-kernels", "--out", str(tmp_path)]
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0, done.output
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        *timed, skipped = csv.DictReader(file)
    saved = json.loads(RUN.read_bytes())
    for row, benchmark in zip(timed, saved["benchmarks"], strict=True):
        for name in ("op", "dtype", "layout", "stage", "backend"):
            assert row[name] == benchmark["params"][name]
        assert row["config"] == benchmark["extra_info"]["config"]
        assert float(row["seconds"]) == pytest.approx(benchmark["stats"]["median"], rel=1e-3)
        assert float(row["ratio"]) == pytest.approx(benchmark["extra_info"]["ratio"], rel=1e-3)
    assert saved["untimed"][0]["why"] in skipped["why_untimed"]


def test_a_sweep_of_format_1_opens_whole():
    header, *rows = map(json.loads, SWEEP.read_bytes().splitlines())
    sweep = load_sweep(SWEEP)
    assert list(sweep.conditions.shape) == header["shape"]
    assert asdict(sweep.conditions.gpu).items() >= header["gpu"].items()
    for (point, outcome), row in zip(sweep.outcomes.items(), rows, strict=True):
        assert asdict(point.config).items() >= row.pop("config").items()
        assert {**asdict(point), "outcome": "timed", **asdict(outcome)}.items() >= row.items()


def test_the_commands_keep_their_options():
    commands = typer.main.get_command(app).commands
    for name, options in json.loads((RELEASED / "surface.json").read_bytes())["commands"].items():
        now = {
            x for option in commands[name].params for x in (*option.opts, *option.secondary_opts)
        }
        assert now >= set(options), name

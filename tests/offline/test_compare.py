"""`gemm-suite compare`, on altered copies of the published run."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gemm_suite.cli.app import app
from tests.files import PUBLISHED_RUN


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, factors=(1, 1, 1), spread=0.0, change=lambda document: None):
    """Three benchmarks of 1 ms times those factors. Returns their ids."""
    document = json.loads(PUBLISHED_RUN.read_bytes())
    document["benchmarks"] = document["benchmarks"][:3]
    for benchmark, factor in zip(document["benchmarks"], factors, strict=True):
        benchmark["stats"].update(median=1e-3 * factor, iqr=1e-3 * spread)
    ids = [benchmark["param"] for benchmark in document["benchmarks"]]
    change(document)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(document))
    return ids


def compare(*arguments):
    return CliRunner().invoke(app, ["compare", *arguments])


def test_the_worst_comes_first_and_noise_is_set_aside():
    first, second, _ = save("old")
    save("new", (0.8, 1.3, 1.01))
    done = compare("old", "new")
    _, worst, best, counts = (line.split() for line in done.stdout.splitlines())
    assert (worst[0], worst[-1], best[0], best[-1]) == ("+30.0%", second, "-20.0%", first)
    assert " ".join(counts).startswith("Slower: 1. Faster: 1. Within the noise: 1.")
    assert done.exit_code == 1
    assert "Warning" not in done.stderr


@pytest.mark.parametrize(
    ("spread", "threshold", "status"), [(0, "9", 1), (0, " 11%", 0), (0.1, "5", 0)]
)
def test_it_fails_only_past_both_the_threshold_and_the_noise(spread, threshold, status):
    save("old", spread=spread)
    save("new", (1, 1, 1.1), spread)
    assert compare("old", "new", "--threshold", threshold).exit_code == status


@pytest.mark.parametrize(("outcome", "status"), [("failed", 1), ("skipped", 0)])
def test_a_benchmark_that_lost_its_time_comes_before_all(outcome, status):
    def untime(document):
        lost = document["benchmarks"].pop()["params"]
        document["untimed"] = [lost | {"outcome": outcome, "why": "a reason"}]

    *_, last = save("old")
    save("new", change=untime)
    done = compare("old", "new")
    assert done.stdout.startswith(f"{outcome.upper()} now: {last}: a reason")
    assert done.exit_code == status


def test_another_gpu_or_release_is_warned_of():
    def move(document):
        document["machine_info"]["gpu"]["name"] = "Another"
        document["machine_info"]["versions"]["triton"] = "9.9"

    save("old")
    save("new", change=move)
    done = compare("old", "new")
    assert "and is now Another" in done.stderr
    assert "triton was 3.6.0, and is now 9.9" in done.stderr
    assert done.exit_code == 0


def test_runs_by_number_or_label_unless_two_gpus_have_it():
    save("results/one/0001_base_abc.json")
    save("results/one/0002_mine_def.json")
    assert compare("1", "mine").exit_code == 0
    save("results/two/0001_other_abc.json")
    assert "'1' is ambiguous" in compare("1", "2").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("old gone", "'gone' is not a file"),
        ("old empty", "no timed benchmark in common"),
        ("old old --threshold nan", "takes a percentage"),
        ("old old --threshold some", "takes a percentage"),
    ],
)
def test_bad_input_names_the_cause(arguments, cause):
    save("old")
    save("empty", change=lambda document: document.update(benchmarks=[]))
    done = compare(*arguments.split())
    assert done.exit_code == 1
    assert cause in done.stderr

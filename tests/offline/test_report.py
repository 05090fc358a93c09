"""`gemm-suite report`, on the published runs and on altered copies of them."""

import csv
import json
import re
import statistics
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from gemm_suite.analysis.report.charts import gpus, shapes, stages, steps
from gemm_suite.analysis.report.charts.catalog import draw_charts
from gemm_suite.analysis.report.folder import write_report
from gemm_suite.analysis.report.inputs import latest_runs, named_runs
from gemm_suite.analysis.report.spreadsheet import as_csv
from gemm_suite.analysis.runs import Key, load_run
from gemm_suite.analysis.sources import kernel_sources_digest
from gemm_suite.cli.app import app
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES
from tests.files import PUBLISHED_RUN, PUBLISHED_SURVEYS, ROOT
from tests.marks import exhaustive

PERSISTENT = Key("matmul", "bf16", (4096, 4096, 4096), "nt", "persistent", "cuda")
MARKUP = "=1+1 <b>a|b</b> *c* _d_ [e](f) `g` $\\h$\n# i"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*arguments):
    return CliRunner().invoke(app, ["report", "--no-kernels", *map(str, arguments)])


def excerpt(*names):
    """The published run, with only these stages."""
    document = json.loads(PUBLISHED_RUN.read_bytes())
    document["benchmarks"] = [b for b in document["benchmarks"] if b["params"]["stage"] in names]
    document["families"] = {}
    return document


def save(document, name="0001.json"):
    path = Path("results/gpu") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def page():
    return "\n".join(path.read_text("utf-8") for path in sorted(Path("report").glob("*.md")))


def csv_rows():
    with Path("report/results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@exhaustive
def test_the_published_runs_give_every_chart_row_and_kernel():
    paths = [PUBLISHED_RUN, *PUBLISHED_SURVEYS]
    done = CliRunner().invoke(app, ["report", *map(str, paths)])
    assert done.exit_code == 0, done.output
    images = list(Path("report").glob("*.png"))
    kinds = {image.stem.partition("-nvidia")[0] for image in images}
    assert kinds == {
        "ladder",
        "steps",
        "map",
        "families",
        "sizes",
        "order-and-depth",
        "transposes",
        "roofline",
        "gpus",
    }
    assert all(f"]({image.name})" in page() for image in images)
    assert "lack the rows" not in page()
    assert str(ROOT) not in page()
    assert "It has no WMMA" in page()
    assert len(csv_rows()) == sum(len(load_run(path).keys) for path in paths)
    kernels, opening = (Path(f"report/{x}.md").read_text("utf-8") for x in ("kernels", "report"))
    for twin in ("CUDA |", "Triton ("):
        assert kernels.count(f" | {twin}") == len(GEMM_STAGES) + len(TRANSPOSES)
    full_rows = re.findall(r"\| \d+ / \d+ \| [\d.]+ / [\d.]+ \|\n", opening)
    assert len(full_rows) == len(GEMM_STAGES) + len(TRANSPOSES)


def test_speeds_follow_from_the_times():
    document = excerpt("persistent", "swizzled")
    for benchmark in document["benchmarks"]:
        benchmark["stats"]["median"] = 1e-3
    assert report(save(document)).exit_code == 0
    rows = {(r["stage"], r["dtype"], r["shape"]): (r["tflops"], r["gb_per_s"]) for r in csv_rows()}
    assert rows["persistent", "bf16", "4096x4096x4096"] == ("137.439", "")
    assert rows["swizzled", "fp32", "8192x8192"] == ("", "536.871")
    assert "| persistent | 1.000 ms | 137.4 |" in page()
    assert "| swizzled | 1.000 ms | 536.9 |" in page()
    assert "- The ladder: run `pytest" in page()


def test_the_report_opens_with_the_languages_and_their_dialects():
    document = excerpt("mma_sync", "persistent")
    for benchmark in document["benchmarks"]:
        benchmark["stats"]["median"] = 1 if benchmark["params"]["backend"] == "cuda" else 2
    assert report(save(document)).exit_code == 0
    opening = Path("report/report.md").read_text("utf-8").partition("## Every figure")[0]
    assert "| mma_sync | bf16 4096³ | Gluon | 0.50 |" in opening
    assert "| persistent | bf16 4096³ | plain | 0.50 |" in opening
    assert "slower, worst first, in: mma_sync, persistent" in opening
    assert {(row["stage"], row["backend"], row["dialect"]) for row in csv_rows()} == {
        ("mma_sync", "triton", "Gluon"),
        ("persistent", "triton", "plain"),
        ("mma_sync", "cuda", ""),
        ("persistent", "cuda", ""),
    }


def test_the_csv_reproduces_the_readmes_table():
    rows = csv.DictReader(as_csv(named_runs([PUBLISHED_RUN.with_name("survey.json")])).splitlines())
    own = [x for x in rows if "skinny" in x["family"].split(";") and x["backend"] == "cuda"]
    ratios = [float(row["ratio"]) for row in own]
    cell = f"| skinny and deep | {statistics.geometric_mean(ratios):.2f} ({min(ratios):.2f}) |"
    assert cell in (ROOT / "README.md").read_text("utf-8")
    for row in own:
        assert "x".join(row[size] for size in "mnk") == row["shape"]
        assert float(row["ratio_q1"]) <= float(row["ratio"]) <= float(row["ratio_q3"])
        ratio = float(row["reference_seconds"]) / float(row["seconds"])
        assert ratio == pytest.approx(float(row["ratio"]), rel=0.02)
        assert row["date"].startswith("20")
        assert row["commit"]


def test_a_run_counts_once_and_hidden_files_not_at_all():
    path = save(excerpt("wmma"), "real.json")
    path.with_name("latest.json").symlink_to(path.name)
    path.with_name("second.json").write_bytes(path.read_bytes())
    path.with_name("._real.json").write_bytes(b"\0\5\26\7")
    for runs in (named_runs([Path("results"), path]), latest_runs(Path("results"))[0]):
        assert [saved.file for saved in runs] == ["gpu/real.json"]


def test_a_folder_that_cannot_be_written_is_named(monkeypatch):
    def refuse(path, content):
        raise PermissionError(13, "Permission denied", str(path))

    path = save(excerpt("wmma"))
    monkeypatch.setattr(Path, "write_bytes", refuse)  # root could write despite any mode
    done = report(path, "--out", "locked")
    assert done.exit_code == 1
    assert done.stderr.endswith("Permission denied: 'locked'\n")


def test_the_map_shows_each_problem_once_and_each_loss_as_one():
    run = load_run(PUBLISHED_RUN.with_name("survey.json"))
    keys = shapes.map_rows(run)
    marks = [x.get_offsets().tolist() for x in shapes.draw_map(run, keys).axes[0].collections]
    own = {key: run.timings[key].ratio for key in keys if key.backend == "cuda"}
    assert sum(map(len, marks)) == len(own)
    assert sorted(marks[2] + marks[3]) == sorted(
        [x.shape[1], x.shape[0]] for x in own if own[x] < 1
    )


def test_a_steps_bar_is_its_gain_on_its_own_shape():
    run = load_run(PUBLISHED_RUN)
    axes = steps.draw_steps(run, steps.step_rows(run)).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    (bar,) = axes.containers[names.index("warp_specialized → persistent, 4096³")]
    before = run.timings[replace(PERSISTENT, stage="warp_specialized")].seconds
    assert 1 + bar.get_width() == pytest.approx(before / run.timings[PERSISTENT].seconds)


def test_a_bar_is_as_long_as_its_twin_is_fast():
    run = load_run(PUBLISHED_RUN)
    axes = stages.draw_stages(run, stages.ladder_rows(run)).axes[1]
    names = [label.get_text() for label in axes.get_yticklabels()]
    bar = axes.containers[0][names.index("persistent")]
    assert axes.containers[0].get_label() == "CUDA"
    assert bar.get_width() == pytest.approx(2 * 4096**3 / run.timings[PERSISTENT].seconds / 1e12)
    assert not {"multistage_depth2", "multistage_untuned", "split_k"} & set(names)


def test_the_roofline_leaves_out_what_has_another_ceiling():
    run = load_run(PUBLISHED_RUN)
    assert {key.dtype for key in shapes.matmul_rows(run)} == {"bf16", "fp32", "tf32"}
    assert {key.dtype for key in shapes.roofline_rows(run)} == {"bf16"}


def test_a_gpu_that_takes_half_the_time_is_twice_as_fast():
    faster = excerpt("matmul")
    for benchmark in faster["benchmarks"]:
        benchmark["stats"]["median"] /= 2
    runs = [load_run(PUBLISHED_RUN), load_run(save(faster))]
    for axes in gpus.draw_gpus(runs, gpus.shared_rows(runs)).axes:
        assert set(axes.collections[0].get_offsets()[:, 0]) == {2}


def test_a_failed_kernel_has_no_figure_and_its_family_no_mean():
    document = excerpt("matmul")
    failed = document["benchmarks"].pop(0)["params"]
    document["untimed"] = [failed | {"outcome": "failed", "why": "wrote NaN"}]
    document["families"] = {"mine": [name for name in document["order"] if "-matmul-" in name][:8]}
    assert report(save(document)).exit_code == 0
    (row,) = (row for row in csv_rows() if row["verified"] != "True")
    assert (row["seconds"], row["ratio"], row["why_untimed"]) == ("", "", "failed: wrote NaN")
    assert "| mine matmul | 1 of 4 not timed |" in page()
    assert "failed: wrote NaN" in page()


@pytest.mark.parametrize("current", [True, False])
def test_other_kernel_sources_are_flagged(current):
    document = excerpt("wmma", "persistent")
    document["commit_info"]["kernel_sources"] = kernel_sources_digest() if current else "0"
    done = report(save(document))
    for text in (done.stderr, page()):
        assert ("other kernel sources" in text) != current
    assert {row["current_sources"] for row in csv_rows()} == {str(current)}


def test_a_chart_prefers_current_sources_to_more_rows():
    document = excerpt("wmma", "persistent")
    document["commit_info"]["kernel_sources"] = kernel_sources_digest()
    fuller = excerpt("wmma", "mma_sync", "persistent")
    fuller["commit_info"]["kernel_sources"] = "0"
    ladder, _ = draw_charts(named_runs([save(fuller, "a.json"), save(document, "b.json")]))
    assert ladder.title.endswith("run 2")


def test_by_default_only_a_run_that_was_wholly_repeated_is_left_out():
    stages_by_day = {1: ("wmma",), 2: ("wmma", "persistent"), 3: ("persistent",)}
    for day, names in stages_by_day.items():
        save(excerpt(*names) | {"datetime": f"2030-01-0{day}"}, f"{day}.json")
    elsewhere = excerpt("wmma") | {"datetime": "2020-01-01"}
    elsewhere["machine_info"]["gpu"]["name"] = "Another"
    save(elsewhere, "4.json")
    runs, _ = latest_runs(Path("results"))
    assert [saved.file for saved in runs] == ["gpu/2.json", "gpu/3.json", "gpu/4.json"]


def test_runs_under_two_releases_of_triton_are_both_shown_and_named():
    save(excerpt("wmma") | {"datetime": "2030-01-01"}, "1.json")
    later = excerpt("wmma") | {"datetime": "2030-01-02", "caveats": ["<b>it is untested"]}
    later["machine_info"]["versions"]["triton"] = "3.60.0"
    save(later, "2.json")
    assert report().exit_code == 0
    assert "| Triton | 3.6.0 | 3.60.0 |" in page()
    assert r": \<b\>it is untested" in page()
    assert {row["triton"] for row in csv_rows()} == {"3.6.0", "3.60.0"}


def test_text_from_a_run_stays_text():
    document = excerpt("wmma", "persistent")
    document["machine_info"]["gpu"]["name"] = f"{MARKUP} ../.."
    document["benchmarks"][0]["extra_info"]["note"] = MARKUP
    assert report(save(document)).exit_code == 0
    html = MarkdownIt().enable("table").render(page())
    plain = " ".join(MARKUP.split()).replace("<", "&lt;").replace(">", "&gt;")
    assert f"<td>{plain} ../..</td>" in html
    assert f"wmma: {plain}</li>" in html
    assert {row["gpu"] for row in csv_rows()} == {f"'{MARKUP} ../.."}
    assert len(list(Path("report").glob("ladder-*.png"))) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: run.pop("format_version"),
        lambda run: run["machine_info"]["gpu"].update(sm_count="many"),
        lambda run: run["benchmarks"][0]["extra_info"].update(ratio=float("nan")),
        lambda run: run["benchmarks"][0]["extra_info"].update(note=None),
        lambda run: run["benchmarks"][0]["params"].update(shape=[1]),
        lambda run: run.update(families={"large": ["x"]}),
    ],
)
def test_a_bad_file_is_an_error_if_named_and_else_passed_over(damage):
    document = excerpt("wmma")
    good = save(document)
    damage(document)
    bad = save(document, "bad.json")
    refused = report(good, bad)
    assert (refused.exit_code, Path("report").exists()) == (1, False)
    assert "bad.json" in refused.stderr
    done = report()
    assert done.exit_code == 0
    assert "Passed over: results/gpu/bad.json" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "no saved run in"), (["."], "holds no saved run"), (["x.json"], "x.json cannot be read")],
)
def test_without_runs_it_says_so(arguments, cause):
    done = report(*arguments)
    assert done.exit_code == 1
    assert cause in done.stderr


def test_a_report_replaces_only_what_the_last_one_wrote(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.glob("[!.]*")}

    (tmp_path / "mine").write_bytes(b"mine")
    write_report(tmp_path, {"page": b"1", "old": b"1", "edited": b"1"})
    (tmp_path / "edited").write_bytes(b"edit")
    write_report(tmp_path, {"page": b"2"})
    kept = {"mine": b"mine", "edited": b"edit", "page": b"2"}
    assert contents() == kept
    for name in ("mine", "edited"):
        with pytest.raises(FileExistsError, match=name):
            write_report(tmp_path, {"page": b"3", name: b"3"})
    assert contents() == kept

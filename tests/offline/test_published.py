"""What the project says of its results follows from the published files."""

import re
import statistics
from collections import defaultdict

from typer.testing import CliRunner

from gemm_suite.analysis.families import standings
from gemm_suite.analysis.runs import load_run
from gemm_suite.analysis.sweep.prediction import predicted_seconds
from gemm_suite.analysis.sweep.saved import Timed, load_sweep
from gemm_suite.analysis.sweep.space import model_of, problem_of
from gemm_suite.cli.app import app
from gemm_suite.measuring.models.steps import JOBS
from gemm_suite.measuring.options import SCALINGS
from gemm_suite.measuring.shapes import parse_shapes
from gemm_suite.triton_kernels.core.select.prices import load_prices
from gemm_suite.tuning import samples
from gemm_suite.tuning.fit import score
from gemm_suite.tuning.short_sweeps import HOPPER, in_any_order
from tests.files import PUBLISHED_RUN, PUBLISHED_SAMPLES, PUBLISHED_SHORT_SWEEPS, ROOT
from tests.marks import exhaustive

SURVEY = PUBLISHED_RUN.with_name("survey.json")
GPUS = PUBLISHED_RUN.parent, ROOT / "results/nvidia-h200"
HEADLINES = (
    *(f"{name} matmul" for name in ("large", "sustained", "medium", "small", "skinny", "ragged")),
    *("models matmul", "random matmul", "fused linear", "fp32 matmul", "fp32 matmul_split"),
)


@exhaustive
def test_the_report_is_that_of_the_published_files(tmp_path):
    names = "published.json", "survey*.json", "sweep.jsonl"
    files = sorted(str(path) for name in names for path in ROOT.glob(f"results/*/{name}"))
    done = CliRunner().invoke(app, ["report", *files, "--no-kernels", "--out", str(tmp_path)])
    assert done.exit_code == 0, done.output
    published, advice = ROOT / "results/report", "run `make published-report`"
    names = {x.name for x in tmp_path.iterdir()}
    assert {x.name for x in published.iterdir()} == names | {"kernels.md"}, advice
    for name in (x for x in names if x.endswith((".md", ".csv"))):
        # The published lines go on with what only compiling tells.
        lines = iter((published / name).read_text("utf-8").splitlines())
        for line in (tmp_path / name).read_text("utf-8").splitlines():
            assert any(x.startswith(line.removesuffix(".")) for x in lines), f"{advice}: {line}"


def test_the_readmes_table_is_that_of_the_survey():
    def cell(standing):
        worst = f" ({min(standing.ratios):.2f})" if len(standing.ratios) > 1 else ""
        return f"{standing.mean:.2f}{worst}"

    def row(cuda, triton):
        losses = ", ".join(str(sum(ratio < 1 for ratio in x.ratios)) for x in (cuda, triton))
        return cell(cuda), cell(triton), f"{losses} of {len(cuda.ratios)}"

    families = standings(load_run(SURVEY))
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| (\d\.\d\d[^|]*) " * 2 + r"\| ([^|]*) \|", readme)
    assert rows == [row(**families[name]) for name in HEADLINES]


def test_the_table_of_losses_has_every_loss_of_over_two_percent():
    twins = defaultdict(list)
    for gpu in GPUS:
        for key, timing in load_run(gpu / "survey.json").timings.items():
            if (key.op, key.dtype) == ("matmul", "bf16"):
                twins["×".join(map(str, key.shape)), key.layout].append(timing.ratio)
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\| (\S+) \| `([nt]{2})` " + r"\| (\S+) " * 4, page)) == {
        (*problem, *(f"{x:.2f}" for x in ratios))
        for problem, ratios in twins.items()
        if min(ratios) < 0.98
    }


def test_the_stated_regret_is_that_on_problems_that_were_not_fitted():
    held_out = samples.load(SURVEY.parent / "calibration/held-out.csv.gz")
    fitted = {x.problem for path in PUBLISHED_SAMPLES for x in samples.load(path)}
    assert fitted.isdisjoint(x.problem for x in held_out)
    error, mean, worst = score([x.observation() for x in held_out], load_prices())
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    assert f"| the same | with the correction | {error:.1%} | {mean:.1%} | {worst:.0%} |" in page


def test_the_table_of_fp8_and_batches_is_that_of_the_survey():
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)`[^|]*" + r"\| (\d\.\d\d) " * 4 + r"\|$", page, re.MULTILINE)
    assert {name: cells for name, *cells in rows} == {
        name.split()[0]: [f"{y:.2f}" for x in twins.values() for y in (x.mean, min(x.ratios))]
        for name, twins in standings(load_run(SURVEY)).items()
        if name.split()[0] in (*SCALINGS, "batched", "grouped", "quantizing")
    }


def test_the_table_of_other_gpus_kernels_is_that_of_its_runs():
    first, later = (
        load_run(ROOT / f"results/nvidia-h200/other-gpus{x}.json") for x in ("", "-sliced")
    )
    timings = {**first.timings, **later.timings}
    ratios = {(x.dtype, x.shape, x.backend): timing.ratio for x, timing in timings.items()}
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    for name in ("large", "medium", "skinny"):
        shapes = [x for x, _ in parse_shapes(name).members if ("bf16", x, "cutlass") in ratios]
        cells = []
        for backend in ("cuda", "triton"):
            own = [ratios["bf16", x, backend] / ratios["bf16", x, "cutlass"] for x in shapes]
            cells.append(f"{statistics.geometric_mean(own):.2f} ({min(own):.2f})")
        assert f"| `{name}` | {len(shapes)} | {' | '.join(cells)} |" in page


def test_the_tables_of_models_are_those_of_the_published_output():
    def cells(page, pattern):
        return re.findall(pattern, (ROOT / page).read_text(encoding="utf-8"))

    outputs = ((gpu / "models.txt").read_text(encoding="utf-8") for gpu in GPUS)
    rows = [line.split() for output in outputs for line in output.splitlines()[2:-1]]
    ratios = [f"{float(row[4]):.2f}" for row in rows if row[2] != "torch"]
    by_job = [tuple(ratios[first : first + 4]) for first in range(0, len(ratios), 4)]
    assert len(by_job) == len(GPUS) * len(JOBS)
    assert cells("README.md", r"\| (\S+), (\S+) " * 2 + r"\|\n") == by_job[: len(JOBS)]
    assert cells("results/README.md", "` " + r"\| [\d.]+ \| (\S+) \| (\S+) " * 2) == by_job


def test_the_prices_predict_a_shape_and_configs_that_they_were_not_fitted_to():
    short_sweeps = [load_sweep(path) for path in PUBLISHED_SHORT_SWEEPS]
    fitted = {in_any_order(point) for each in short_sweeps for point in each.outcomes}
    sweep = load_sweep(PUBLISHED_RUN.with_name("sweep.jsonl"))
    assert sweep.conditions.shape not in {each.conditions.shape for each in short_sweeps}
    problem = problem_of(sweep.conditions.shape)
    errors = [
        abs(predicted_seconds(point, problem, HOPPER) / outcome.seconds - 1)
        for point, outcome in sweep.outcomes.items()
        if isinstance(outcome, Timed)
        and not model_of(point.kernel)
        and in_any_order(point) not in fitted
    ]
    assert len(errors) > 100
    assert statistics.median(errors) < 0.1

"""Saving, loading, comparing and printing, on altered copies of a real run."""

import json
import math
import re
from pathlib import Path

import pytest

from gemm_suite.analysis.runs import Key, UnreadableRun, load_run, parse_run
from gemm_suite.analysis.store import RunStore, published_runs
from gemm_suite.analysis.table import WIDTH, format_changes, format_run
from tests.files import PUBLISHED_RUN, PUBLISHED_SURVEYS, ROOT

GPU = "NVIDIA H100 80GB HBM3"
OF_OTHER_RELEASES = sorted(ROOT.glob("results/*/*-triton-*.json"))
PERSISTENT = Key("matmul", "bf16", (4096, 4096, 4096), "nt", "persistent", "cuda")


@pytest.fixture
def document():
    return json.loads(PUBLISHED_RUN.read_text())


@pytest.fixture
def store(tmp_path):
    return RunStore(tmp_path, GPU)


def entry(document, key):
    return next(b for b in document["benchmarks"] if Key.from_json(b["params"]) == key)


def row(lines, label):
    return next(line for line in lines if line.startswith(f"{label} "))


@pytest.mark.parametrize(
    "path",
    [*published_runs(ROOT / "results"), *PUBLISHED_SURVEYS, *OF_OTHER_RELEASES],
    ids=lambda p: f"{p.parent.name}-{p.stem}",
)
def test_a_published_run_is_whole_and_fits_the_terminal(path):
    run = load_run(path)
    assert run.timings
    assert not run.untimed
    assert "changes" not in run.commit
    assert max(map(len, format_run(run))) <= WIDTH


def test_no_row_is_shown_above_its_peak(document):
    shares = re.findall(r" (\d+)% ", "\n".join(format_run(parse_run(document))))
    assert 50 < max(map(int, shares)) <= 100


def test_a_row_has_both_twins_figures(document):
    benchmark = entry(document, PERSISTENT)
    benchmark["stats"]["median"] = 200e-6
    benchmark["extra_info"].update(ratio=0.875, error=0.00125)
    _, cuda, triton = row(format_run(parse_run(document)), "persistent").split("|")
    tflops = 2 * math.prod(PERSISTENT.shape) / 200e-6 / 1e12
    assert cuda.split() == ["200.0", "µs", f"{tflops:.1f}", "0.875", "64%", "1.3e-03"]
    assert len(triton.split()) == 6


def test_a_transpose_counts_the_bytes_read_and_written(document):
    key = Key("transpose", "bf16", (8192, 8192), "transpose", "shared_tile", "cuda")
    entry(document, key)["stats"]["median"] = 100e-6
    cuda = row(format_run(parse_run(document)), "shared_tile").split("|")[1]
    assert cuda.split()[:3] == ["100.0", "µs", f"{2 * 2 * 8192**2 / 100e-6 / 1e9:.0f}"]


def test_an_untimed_kernel_keeps_its_place_and_gives_its_reason(document):
    labels = [line.split("|")[0] for line in format_run(parse_run(document)) if "|" in line]
    for backend, outcome in (("cuda", "failed"), ("triton", "skipped")):
        key = Key(**vars(PERSISTENT) | {"stage": "multistage", "backend": backend})
        document["benchmarks"].remove(entry(document, key))
        document["untimed"].append(vars(key) | {"outcome": outcome, "why": "long " * 40})
    lines = format_run(parse_run(document))
    assert row(lines, "multistage").split() == ["multistage", "|", "FAILED", "|", "skipped"]
    assert [line.split("|")[0] for line in lines if "|" in line] == labels
    assert row(lines, "failed:").startswith("failed: long")
    assert max(map(len, lines)) <= WIDTH


def test_an_unknown_gpu_gets_no_invented_peak(document):
    document["machine_info"]["gpu"]["name"] = "NVIDIA H20"
    assert " - " in row(format_run(parse_run(document)), "persistent")


def test_changes_are_shown_per_kernel(document, store):
    path = store.save(document)
    entry(document, PERSISTENT)["stats"]["median"] *= 1.25
    lines = format_changes(parse_run(document), store.baseline())
    _, cuda, triton = row(lines, "persistent").split("|")
    assert (cuda.split()[-1], triton.split()[-1]) == ("+25.0%", "+0.0%")
    assert path.name in lines[1]
    assert max(map(len, lines)) <= WIDTH


def test_a_comparison_points_out_a_change_of_triton(document, store):
    store.save(document)
    remark = "Triton was 3.6.0, and is now 3.60.0."
    assert "Triton was" not in "".join(format_changes(parse_run(document), store.baseline()))
    document["machine_info"]["versions"]["triton"] = "3.60.0"
    assert remark in format_changes(parse_run(document), store.baseline())


def test_each_benchmark_is_compared_with_the_last_run_that_timed_it(document, store):
    whole = store.save(document)
    document["benchmarks"] = [entry(document, PERSISTENT)]
    part = store.save(document)
    assert (whole.name[:5], part.name[:5]) == ("0001_", "0002_")
    sources = store.baseline().sources
    assert sources.pop(PERSISTENT) == part
    assert set(sources.values()) == {whole}


def test_a_run_is_found_by_number_label_or_path(document, store):
    path = store.save(document, "my_idea")
    store.save(document)
    for name in ("1", "0001", "my_idea", path.name, str(path)):
        assert store.baseline(name).sources[PERSISTENT] == path
    with pytest.raises(LookupError, match="'7' is not a file"):
        store.baseline("7")


def test_another_gpu_model_is_never_the_baseline(document, store, tmp_path):
    path = store.save(document)
    other = RunStore(tmp_path, "NVIDIA H200")
    with pytest.raises(
        LookupError, match=r"no earlier run on the NVIDIA H200(.|\n)*benchmark-only"
    ):
        other.baseline()
    with pytest.raises(UnreadableRun, match=f"is from the {GPU}"):
        other.baseline(str(path))


def test_an_interrupted_save_leaves_the_folder_as_it_was(document, store, monkeypatch):
    path = store.save(document)
    before = path.read_bytes()

    def write_half(self, content):
        with self.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(KeyboardInterrupt):
        store.save(document)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b'{"benchmarks": [', "cannot be read"),
        (b"\xff\xfe\xfd", "cannot be read"),
        (b"[]", "not a gemm-suite run"),
        (b'{"format_version": 99}', "format version 99"),
        (b'{"format_version": 1}', "damaged"),
    ],
)
def test_a_bad_file_is_named_and_passed_over(document, store, content, fault):
    good, bad = store.save(document), store.save(document)
    bad.write_bytes(content)
    with pytest.raises(UnreadableRun, match=f"{bad.name}.*{fault}"):
        load_run(bad)
    baseline = store.baseline()
    assert baseline.sources[PERSISTENT] == good
    assert bad.name in baseline.warnings[0]
    assert store.save(document).name.startswith("0003_")

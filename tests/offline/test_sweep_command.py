"""`gemm-suite sweep` with real processes and files, on made-up times."""

import fcntl
import json
import signal
from pathlib import Path

import pytest
import torch
from typer.testing import CliRunner

from gemm_suite.analysis.inspection.architectures import ARCHITECTURES, H100
from gemm_suite.analysis.sweep.prediction import predicted_seconds
from gemm_suite.analysis.sweep.saved import Timed, load_sweep
from gemm_suite.analysis.sweep.space import points, problem_of
from gemm_suite.cli import sweep as command
from gemm_suite.cli.app import app
from gemm_suite.tuning import explorer, journal, short_sweeps
from tests.files import PUBLISHED_RUN
from tests.offline import stand_in_sweep

FILE = Path("sweep.jsonl")
MISHAPS, TIMED = (stand_in_sweep.FOLDER / name for name in ("mishaps.json", "timed.log"))
PROBLEM = problem_of((4096, 4096, 4096))
RANKED = sorted(
    points("cutlass", PROBLEM, H100),
    key=lambda point: predicted_seconds(point, PROBLEM, ARCHITECTURES[90]),
)


@pytest.fixture(autouse=True)
def stand_in_gpu(tmp_path, monkeypatch):
    machine = json.loads(PUBLISHED_RUN.read_bytes())["machine_info"]
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    MISHAPS.write_text("{}")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(command, "describe_device", lambda _: H100)
    monkeypatch.setattr(journal, "describe_machine", lambda _: machine)
    monkeypatch.setattr(explorer, "compile_jobs", lambda: 2)
    monkeypatch.setattr(explorer, "why_impossible", lambda *_: None)  # even without nvcc
    monkeypatch.setattr(explorer, "Compiler", stand_in_sweep.Compiler)
    monkeypatch.setattr(explorer, "Timer", stand_in_sweep.Timer)


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with SIGINT ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def sweep(*arguments, mishaps=(), out=("--out", str(FILE))):
    named = {i if i == "start" else str(RANKED[i]): what for i, what in dict(mishaps).items()}
    MISHAPS.write_text(json.dumps(named))
    arguments = ["sweep", "--backend", "cutlass", *out, *arguments]
    return CliRunner().invoke(app, arguments)


def outcomes():
    saved = load_sweep(FILE).outcomes
    return {RANKED.index(point): getattr(x, "why", "timed") for point, x in saved.items()}


def test_the_best_are_timed_and_a_dropped_one_makes_room():
    done = sweep("--best", "3", mishaps={1: "refused"}, out=())
    assert done.exit_code == 0, done.output
    (path,) = Path("results/nvidia-h100-80gb-hbm3").glob("sweep_4096x4096x4096_*.jsonl")
    timed = {p: x for p, x in load_sweep(path).outcomes.items() if isinstance(x, Timed)}
    assert list(timed) == [RANKED[0], RANKED[2], RANKED[3]]
    assert all(x.seconds == 1e-4 * point.config.stages for point, x in timed.items())
    assert "1 dropped: breaks a rule" in done.stdout
    assert "CUTLASS sm80" in done.stdout


def test_a_fault_a_crash_and_a_hang_each_cost_one_config(monkeypatch):
    monkeypatch.setattr(explorer, "_TIMING_SECONDS", 2)
    done = sweep("--best", "5", mishaps={0: "wrong", 2: "crash", 3: "hang"})
    assert outcomes() == {
        0: "WrongResult: element (0, 0) is NaN",
        1: "timed",
        2: "its process ended with code -9 (Killed)",
        3: "did not finish in 3 s",
        4: "timed",
    }
    assert (done.exit_code, done.stdout.count("FAILED")) == (1, 3)


@pytest.mark.usefixtures("interruptible")
def test_it_resumes_after_an_interruption_and_times_nothing_twice():
    assert sweep("--best", "all", mishaps={4: "interrupt"}).exit_code == 130
    assert outcomes() == dict.fromkeys(range(4), "timed")
    FILE.write_bytes(FILE.read_bytes() + b'{"backend": "cut')
    assert sweep("--best", "all").exit_code == 0
    assert outcomes() == dict.fromkeys(range(18), "timed")
    assert TIMED.read_text().splitlines() == list(map(str, RANKED))

    finished = FILE.read_bytes()
    other = sweep("--shape", "2048")
    assert "shape (4096, 4096, 4096), not (2048, 2048, 2048)" in other.stderr
    assert (other.exit_code, FILE.read_bytes()) == (1, finished)


def test_it_keeps_a_last_row_that_has_lost_its_newline():
    assert sweep("--best", "1").exit_code == 0
    FILE.write_bytes(FILE.read_bytes().rstrip())
    assert sweep("--best", "2").exit_code == 0
    assert TIMED.read_text().splitlines() == list(map(str, RANKED[:2]))
    assert outcomes() == dict.fromkeys(range(2), "timed")


def test_a_process_that_cannot_start_blames_no_config():
    done = sweep("--best", "2", mishaps={"start": "no memory"})
    assert "could not start: MemoryError: the shape does not fit" in done.stderr
    assert (done.exit_code, outcomes()) == (1, {})


@pytest.mark.parametrize("content", [b"my notes", b'{"a": 1}\n{"b"', b"[]\n", b"\xff\n"])
def test_a_foreign_file_is_named_and_kept(content):
    FILE.write_bytes(content)
    done = sweep()
    assert (done.exit_code, FILE.read_bytes()) == (1, content)
    assert str(FILE) in done.stderr


def test_two_sweeps_do_not_share_a_file():
    with FILE.open("ab") as theirs:
        fcntl.flock(theirs, fcntl.LOCK_EX)
        assert "another sweep is writing" in sweep().stderr
    assert FILE.read_bytes() == b""


def test_only_a_dry_run_needs_no_gpu_and_it_saves_nothing(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "needs a CUDA GPU" in sweep().stderr
    done = sweep("--dry-run", "--best", "1")
    assert (done.exit_code, list(Path().iterdir())) == (0, [])
    assert "Nothing was timed" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--best 0", "a positive number or `all`"),
        ("--best many", "a positive number or `all`"),
        ("--backend cublas", "not a back end"),
        ("--shape large", "a set of shapes"),
        ("--out notes.txt", "must end in .jsonl"),
    ],
)
def test_bad_input_names_the_cause(arguments, cause):
    done = sweep(*arguments.split())
    assert (done.exit_code, list(Path().iterdir())) == (1, [])
    assert cause in done.stderr


def test_the_calibrations_sweeps_resume_and_leave_configs_to_judge_by(monkeypatch):
    monkeypatch.setattr(short_sweeps, "SHAPES", short_sweeps.SHAPES[:2])
    for _ in range(2):
        list(short_sweeps.sweep_into(Path("short")))
    first, second = (load_sweep(path).outcomes for path in Path("short").iterdir())
    assert len(TIMED.read_text().splitlines()) == len(first) + len(second)
    assert sum(len(short_sweeps.load(path)) for path in Path("short").iterdir()) == 2 * len(first)
    fitted = {short_sweeps.in_any_order(point) for point in (*first, *second)}
    assert len(fitted) == len(first) < len({*first, *second})
    assert sum(short_sweeps.in_any_order(point) not in fitted for point in RANKED) >= 6

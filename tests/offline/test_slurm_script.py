"""What scripts/slurm.sh asks of Slurm, whose commands are stand-ins that record their arguments."""

import os
import subprocess
import sys

import pytest

from tests.files import ROOT

ANSWERS = {
    "sinfo": "echo 'gpu:h100:4(S:0-1),gpu:h200:8'",
    "sbatch": "echo '7;cluster'",
    "scontrol": '[ "$3" != "Gres=gpu:$REFUSED:1" ]',
    "scancel": "",
}


@pytest.fixture
def slurm(tmp_path):
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    log = tmp_path / "calls"
    log.touch()
    for name, answer in ANSWERS.items():
        record = f'(printf "%s|" {name} "$@"; echo) >> calls'
        (tmp_path / name).write_text(f"#!/bin/sh\n{record}\n{answer}\n")
        (tmp_path / name).chmod(0o755)

    def run(*arguments, **variables):
        variables |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHON": sys.executable}
        done = subprocess.run(
            ["scripts/slurm.sh", *arguments],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        calls = [line.split("|")[:-1] for line in log.read_text().splitlines()]
        return done, [call for call in calls if call[0] != "sinfo"]

    return run


def test_each_task_gets_its_own_type_before_any_starts(slurm):
    done, (submit, *controls) = slurm("h100", "h200", "--", "-k", "a or $(b)")
    assert done.returncode == 0, done.stderr
    assert {"--hold", "--array=0-1"} <= set(submit)
    assert not any("gres" in argument for argument in submit)
    assert submit[-3:] == ["--task", "-k", "a or $(b)"]
    assert controls == [
        ["scontrol", "update", "JobId=7_0", "Gres=gpu:h100:1"],
        ["scontrol", "update", "JobId=7_1", "Gres=gpu:h200:1"],
        ["scontrol", "release", "7"],
    ]


def test_a_refused_update_cancels_the_job(slurm):
    done, calls = slurm("h100", "h200", REFUSED="h200")
    assert (done.returncode, calls[-1]) == (2, ["scancel", "7"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "usage"), (["h100", "h10"], "no GPU type 'h10'"), (["--survey"], "not a GPU type")],
)
def test_bad_input_submits_nothing(slurm, arguments, cause):
    done, calls = slurm(*arguments)
    assert (done.returncode, calls) == (2, [])
    assert cause in done.stderr


def test_a_task_without_a_gpu_fails(slurm):
    done, _ = slurm("--task", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2
    assert "no GPU" in done.stderr

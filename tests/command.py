"""Running pytest as a user does."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PUBLISHED_RUN = ROOT / "results/nvidia-h100-80gb-hbm3/published.json"
PUBLISHED_SURVEYS = sorted(ROOT.glob("results/*/survey.json"))
PUBLISHED_SAMPLES = PUBLISHED_RUN.parent / "calibration/samples.csv.gz"
PUBLISHED_SHORT_SWEEPS = sorted(PUBLISHED_RUN.parent.glob("calibration/sweeps/*.jsonl"))
RELEASED = ROOT / "tests/offline/released"


def run_pytest(*arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *map(str, arguments)],
        cwd=ROOT,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )

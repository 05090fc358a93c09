"""Where the published results and the samples of releases are."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
PUBLISHED_RUN = ROOT / "results/nvidia-h100-80gb-hbm3/published.json"
PUBLISHED_SURVEYS = sorted(ROOT.glob("results/*/survey.json"))
PUBLISHED_SAMPLES = sorted(ROOT.glob("results/*/calibration/samples*.csv.gz"))
PUBLISHED_PORTABLE_SAMPLES = sorted(ROOT.glob("results/*/calibration/portable*.csv.gz"))
PUBLISHED_SHORT_SWEEPS = sorted(PUBLISHED_RUN.parent.glob("calibration/sweeps/*.jsonl"))
RELEASED = ROOT / "tests/offline/released"

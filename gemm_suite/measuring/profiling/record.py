"""Records the counters of every step of the ladder, on the shape that it is for.

python -m gemm_suite.measuring.profiling.record results/<gpu>/counters.csv
"""

import csv
import io
import itertools
import sys
from argparse import Namespace
from pathlib import Path

import torch

from gemm_suite.analysis.naming import TWINS
from gemm_suite.files import write_atomically
from gemm_suite.registry.steps import STEPS, TRANSPOSE_STEPS

from ..cases import Case, cases
from ..options import SELECTORS
from ..selection import selected_jobs
from ..workload import Workload
from .ncu import ProfileError, run_ncu


def recorded_cases() -> list[Case]:
    """Those of the default benchmark that are a step's stage, or the one before it."""
    wanted = {
        (step.op, step.shape, each)
        for name, step in (*STEPS.items(), *TRANSPOSE_STEPS.items())
        for each in (step.after, name)
    }
    return [
        case
        for case in cases(selected_jobs(Namespace(**dict.fromkeys(SELECTORS))))
        if (case.job.op, case.job.shape, case.kernel.stage) in wanted
        and case.kernel.backend in TWINS
    ]


def launch_each() -> None:
    """Under ncu."""
    for job, own in itertools.groupby(recorded_cases(), lambda case: case.job):
        inputs, out = Workload(job.problem, torch.device("cuda", 0), is_timed=False).operands(0)
        for case in own:
            case.kernel(*inputs, out=out)
            with torch.cuda.profiler.profile():
                case.kernel(*inputs, out=out)
                torch.cuda.synchronize()


def record(path: Path) -> None:
    program = f"from {__spec__.name} import launch_each; launch_each()"
    launches = run_ncu([sys.executable, "-c", program])
    main = [x for x in launches if x.kernel.startswith(("gemm_", "transpose_"))]
    text = io.StringIO()
    metrics = sorted({name for x in main for name in x.figures_metrics()})
    writer = csv.DictWriter(text, ["id", "kernel", *metrics], lineterminator="\n")
    writer.writeheader()
    for case, launch in zip(recorded_cases(), main, strict=True):
        values = {name: f"{value:.12g}" for name, value in launch.figures_metrics().items()}
        writer.writerow({"id": case.key.id, "kernel": launch.kernel, **values})
    write_atomically(path, text.getvalue().encode())


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(__doc__)
    try:
        record(Path(sys.argv[1]))
    except ProfileError as error:
        sys.exit(f"Error: {error}")

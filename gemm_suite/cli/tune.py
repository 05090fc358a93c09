"""`gemm-suite tune`."""

import itertools
from collections.abc import Iterator
from typing import Annotated

import torch
import typer

from gemm_suite.analysis.naming import BACKEND_NAMES
from gemm_suite.triton_kernels.core.problem import describe_device
from gemm_suite.tuning.tasks import GPU
from gemm_suite.tuning.tune import Tuning

from .terminal import fail, print_table, warn, with_progress

_FEWEST_MINUTES, _MOST_MINUTES = 1, 10
_TICKS = 100


def tune(
    minutes: Annotated[float, typer.Option(help="The most that it takes, from 1 to 10.")] = 10,
) -> None:
    """Fit the choice of kernels to this GPU model. Interrupted, it resumes."""
    if not _FEWEST_MINUTES <= minutes <= _MOST_MINUTES:
        fail(f"--minutes must be from {_FEWEST_MINUTES} to {_MOST_MINUTES}, got {minutes:g}")
    if not torch.cuda.is_available():
        fail("tuning needs a CUDA GPU, and none was found")
    device = describe_device(GPU)
    try:
        tuning = Tuning(device, 60 * minutes)
    except OSError as error:
        fail(f"{error}: set GEMM_SUITE_PRICES to a writable folder")
    except ValueError as error:
        fail(f"{error}. Delete it to start again.")
    if tuning.samples:
        warn(f"Resuming with {len(tuning.samples)} samples from {tuning.progress_file}")

    try:
        for _ in with_progress(_ticks_of(tuning), f"Tuning the {device.name}", _TICKS):
            pass
    except KeyboardInterrupt:
        warn(f"Interrupted after {len(tuning.samples)} samples. Run it again to resume.")
        raise typer.Exit(130) from None
    if not (verdicts := tuning.verdicts()):
        fail("the time ran out before anything was compared. Run it again to resume.")

    typer.echo(
        f"Speed against cuBLAS, on problems that are not among the {len(tuning.samples)} samples:"
    )
    print_table(
        ["", "problems", "before", "after", "new prices"],
        (
            [
                f"{BACKEND_NAMES[x.backend]} {x.dtype}",
                str(x.problems),
                f"{x.before:.3f}",
                f"{x.after:.3f}",
                "kept" if x.is_better else "dropped",
            ]
            for x in verdicts
        ),
    )
    is_saved = tuning.keep_what_is_better()
    typer.echo(f"Saved as {tuning.file}" if is_saved else "Nothing was better, so nothing changed.")


def _ticks_of(tuning: Tuning) -> Iterator[int]:
    """Does all the work, and yields as the time passes."""
    shown = 0
    for _ in itertools.chain(tuning.measure_and_fit(), tuning.judge()):
        yield from range(shown, shown := min(int(tuning.part_done * _TICKS), _TICKS))

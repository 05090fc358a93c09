"""`python -m gemm_suite.cli.calibrate`, for whoever changes a library kernel or the cost model."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
import typer

from gemm_suite.analysis.sweep import prediction
from gemm_suite.files import write_atomically
from gemm_suite.measuring.isolation import CannotStart
from gemm_suite.registry.public import APIS, before_hopper
from gemm_suite.triton_kernels.core.problem import describe_device
from gemm_suite.triton_kernels.core.select.correction import CORRECTION_FILE
from gemm_suite.triton_kernels.core.select.prices import PRICES_FILE
from gemm_suite.tuning import samples, short_sweeps
from gemm_suite.tuning.fit import Observation, fit_afresh, held_out_score
from gemm_suite.tuning.measure import measure, mixed_problems, random_problems, worth_timing
from gemm_suite.tuning.tasks import GPU

from .terminal import fail, with_progress

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command("measure")
def measure_into(file: Path, seed: int = 3000, problems: int = 460, portable: bool = False) -> None:
    """Time many of the library's configs on random problems: Hopper's, or those for any GPU."""
    _require_hopper()
    if file.exists():
        fail(f"{file} exists")
    device = describe_device(GPU)
    own = {name: (api.library, device) for name, api in APIS.items()}
    older = {name: before_hopper(name, device) for name in APIS}
    drawn = mixed_problems(seed, problems, device) if portable else random_problems(seed, problems)
    chosen = [
        x
        for each in drawn
        for x in worth_timing(each, older if portable and each.itemsize == 2 else own)
    ]
    samples.save(list(with_progress(measure(chosen), "Checking and timing", len(chosen))), file)


@app.command("fit")
def fit_samples(files: list[Path]) -> None:
    """Rewrite the library's prices and their correction, for the kernels that the files have."""
    fit_to([x.observation() for path in files for x in samples.load(path)], PRICES_FILE)


@app.command()
def sweep(folder: Path) -> None:
    """Time the kernels that only a sweep explores."""
    _require_hopper()
    for _ in with_progress(short_sweeps.sweep_into(folder), "Sweeping"):
        pass


@app.command()
def fit_sweeps(files: list[Path]) -> None:
    """Rewrite the prices of those kernels."""
    fit_to([x for path in files for x in short_sweeps.load(path)], prediction.PRICES_FILE)


def fit_to(seen: Sequence[Observation], prices_file: Path) -> None:
    error, mean, worst = held_out_score(seen)
    typer.echo(
        f"On problems left out of trial fits, the median error is {error:.1%}. "
        f"The choice is {mean:.1%} slower than the best measured, and at worst {worst:.1%}."
    )
    prices = json.loads(prices_file.read_bytes()) if prices_file.exists() else {}
    fitted, correction = fit_afresh(seen)
    prices |= {name: own._asdict() for name, own in fitted.items()}
    if correction:
        write_atomically(CORRECTION_FILE, correction.as_json().encode() + b"\n")
    write_atomically(prices_file, json.dumps(prices, indent=1).encode() + b"\n")
    typer.echo(f"Fitted {prices_file} to all {len(seen)} samples.")


def _require_hopper() -> None:
    if not torch.cuda.is_available() or torch.cuda.get_device_capability(GPU) != (9, 0):
        fail("measuring needs a Hopper GPU")


if __name__ == "__main__":
    try:
        app()
    except (CannotStart, OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from error

"""Calibrates the cost model.

python -m tests.calibration measure FILE [--seed SEED] [--problems COUNT]    (needs a Hopper GPU)
python -m tests.calibration fit [FILE ...]
python -m tests.calibration sweep FOLDER    (needs an H100)
python -m tests.calibration fit-sweeps [FILE ...]
"""

import argparse
import json
from pathlib import Path

import torch

from gemm_suite.analysis.sweep import prediction
from gemm_suite.files import write_atomically
from gemm_suite.triton_kernels.common.tuning import COSTS_FILE
from tests.calibration import partial_sweeps, samples, sweeps
from tests.calibration.fit import fit, score
from tests.calibration.measure import measure, plan


def measure_into(path, seed, problems):
    planned, measured = plan(seed, problems), []
    for sample in measure(planned):
        measured.append(sample)
        print(f"\r{len(measured)} of {len(planned)} configs", end="", flush=True)
    samples.save(measured, path)
    print(f"\nSaved as {path}")


def fit_to(measured, costs_file):
    held_out = set(list(dict.fromkeys(sample.problem for sample in measured))[::5])
    rest = [sample for sample in measured if sample.problem not in held_out]
    if not rest or {sample.kernel for sample in measured} != {sample.kernel for sample in rest}:
        raise ValueError("each kernel needs samples of several problems, so that one is left out")
    trial = fit(rest)
    error, mean, worst = score([sample for sample in measured if sample.problem in held_out], trial)
    print(
        f"On {len(held_out)} problems left out of a trial fit, the median error is {error:.1%}. "
        f"The choice is {mean:.1%} slower than the best measured, and at worst {worst:.1%}."
    )
    prices = {name: costs._asdict() for name, costs in fit(measured).items()}
    write_atomically(costs_file, json.dumps(prices, indent=1).encode() + b"\n")
    print(f"Fitted {costs_file} to all {len(measured)} samples.")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, prog="calibration")
    measuring = commands.add_parser("measure", help="time many configs on random problems")
    measuring.add_argument("file", type=Path)
    measuring.add_argument("--seed", type=int, default=3000)
    measuring.add_argument("--problems", type=int, default=460)
    fitting = commands.add_parser("fit", help=f"rewrite {COSTS_FILE.name}")
    fitting.add_argument("files", type=Path, nargs="*", default=[samples.PUBLISHED])
    fitting.set_defaults(load=samples.load, costs_file=COSTS_FILE)
    sweeping = commands.add_parser("sweep", help="time the kernels that only a sweep explores")
    sweeping.add_argument("folder", type=Path)
    swept = commands.add_parser("fit-sweeps", help="price those kernels")
    swept.add_argument("files", type=Path, nargs="*", default=sweeps.PUBLISHED)
    swept.set_defaults(load=sweeps.load, costs_file=prediction.COSTS_FILE)
    options = parser.parse_args()

    try:
        if options.command.startswith("fit"):
            fit_to([x for path in options.files for x in options.load(path)], options.costs_file)
        elif not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
            parser.error("measuring needs a Hopper GPU")
        elif options.command == "sweep":
            partial_sweeps.sweep_into(options.folder)
        elif options.file.exists():
            parser.error(f"{options.file} exists")
        else:
            measure_into(options.file, options.seed, options.problems)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()

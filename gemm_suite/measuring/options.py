"""The command-line options that select the work."""

import argparse
import math
from collections.abc import Callable, Sequence

import pytest

from .dtypes import parse_dtype
from .shapes import SET_NAMES, parse_batch, parse_shapes, parse_sides, parse_sides_to_quantize

SHAPE_OPTIONS = (
    "shape",
    "linear",
    "gated",
    "residual",
    "tf32",
    "fp8",
    "batched",
    "grouped",
    "quantize",
    "transpose",
)
SELECTORS = *SHAPE_OPTIONS, "scaling", "survey", "dtype", "layout", "sustained", "kernel"
SCALINGS = ("tensorwise", "tensorwise_fast", "rowwise", "rowwise_fast", "blockwise")


def add_options(add: Callable[..., object]) -> None:
    """`add` takes the arguments of argparse's `add_argument`."""
    add(
        "--shape",
        action="append",
        type=_explained(parse_shapes),
        metavar="MxNxK",
        help=f"A shape, one number for a cube, or a set ({', '.join(SET_NAMES)}). Repeatable.",
    )
    for flag, operation in {
        "--linear": "`linear` with a bias and GELU",
        "--gated": "`gated_linear`, with N for each weight",
        "--residual": "`linear` with a residual",
        "--tf32": "`matmul` in TF32, against cuBLAS's",
        "--fp8": "`scaled_matmul`",
    }.items():
        add(
            flag,
            action="append",
            type=_explained(parse_shapes),
            metavar="MxNxK",
            help=f"The same, for {operation}. Repeatable.",
        )
    add(
        "--scaling",
        action="append",
        type=lambda text: text.strip().lower().replace("-", "_"),
        choices=SCALINGS,
        help="For --fp8: the scheme, and whether with fast_accum. Repeatable. Default: all.",
    )
    for flag, parse, metavar, what in (
        ("--batched", parse_batch, "COUNTxMxNxK", "A batch for `matmul`"),
        ("--grouped", parse_batch, "GROUPSxROWSxNxK", "Log-normal groups for `grouped_matmul`"),
        ("--quantize", parse_sides_to_quantize, "ROWSxCOLUMNS", "A bf16 matrix for `quantize`"),
    ):
        add(
            flag,
            action="append",
            type=_explained(parse),
            metavar=metavar,
            help=f"{what}. Repeatable.",
        )
    add(
        "--transpose",
        action="append",
        type=_explained(parse_sides),
        metavar="ROWSxCOLUMNS",
        help="A matrix to transpose, or one number for a square. Repeatable.",
    )
    add(
        "--survey",
        action="store_true",
        help="Only the public functions, on every family of shapes.",
    )
    add("--sustained", action="store_true", help="Time under sustained load, at the power cap.")
    add(
        "--dtype",
        action="append",
        type=_explained(parse_dtype),
        help="bf16, fp16 or fp32. Repeatable. Default: fp32, and bf16 or before sm_80 fp16.",
    )
    add(
        "--layout",
        action="append",
        type=lambda text: text.strip().lower(),
        choices=("nn", "nt", "tn", "tt"),
        help="Which of a and b is a transposed view: nt is x @ w.T. Repeatable. "
        "Default: nn for fp32, otherwise nt.",
    )
    add(
        "--kernel",
        action="append",
        metavar="FILE.py:FUNCTION|FILE.cu:STAGE",
        help="Your own kernel: a function of a and b, or a file that is launched as that stage is. "
        "Only it and the rows to compare it with run. Repeatable.",
    )
    add(
        "--kernel-timeout",
        type=_explained(_parse_seconds),
        default=60.0,
        metavar="SECONDS",
        help="For importing your kernel, and for each of its rows. Default: 60.",
    )
    add("--gpu", metavar="INDEX|NAME", help="A GPU's index, or part of its name. Default: 0.")


def find_gpu(wanted: str, names: Sequence[str]) -> int:
    """The GPU with this index, or else the first whose name holds the text."""
    wanted = wanted.strip().lower()
    # "4090" is a name, but "1" is never part of "H100".
    if wanted.isdecimal() and len(wanted) <= 2:
        matches = [index for index in range(len(names)) if index == int(wanted)]
    else:
        matches = [index for index, name in enumerate(names) if wanted and wanted in name.lower()]
    if len({names[index] for index in matches}) != 1:
        found = ", ".join(f"{index} ({name})" for index, name in enumerate(names))
        fault = "matches several models" if matches else "matches no GPU"
        raise pytest.UsageError(f"--gpu {wanted!r} {fault}. There are: {found}")
    return matches[0]


def _parse_seconds(text: str) -> float:
    if not 0 < (seconds := float(text.strip().removesuffix("s"))) < math.inf:
        raise ValueError(f"{text!r} is not a positive number of seconds")
    return seconds


def _explained(parse: Callable[[str], object]) -> Callable[[str], object]:
    """argparse would hide a ValueError's message."""

    def parse_argument(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse_argument

"""The command-line options that select the work."""

import argparse
from collections.abc import Sequence

import pytest
import torch

from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES, Problem

from .bench import bench_bytes
from .shapes import SHAPE_SETS, Shape, parse_shapes

_DEFAULT_DTYPES = (torch.bfloat16, torch.float32)


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("gemm-suite")
    group.addoption(
        "--shape",
        action="extend",
        type=_shapes,
        metavar="MxNxK",
        help=f"A shape, one number for a cube, or a set ({', '.join(SHAPE_SETS)}). Repeatable.",
    )
    group.addoption(
        "--dtype",
        action="append",
        type=_dtype,
        help="bf16, fp16 or fp32. Repeatable. Default: bf16 and fp32.",
    )
    group.addoption(
        "--layout",
        action="append",
        choices=("nn", "nt"),
        help="nn is a @ b, nt is x @ w.T. Repeatable. Default: nn for fp32, otherwise nt.",
    )
    group.addoption(
        "--gpu", metavar="INDEX|NAME", help="A GPU's index, or part of its name. Default: 0."
    )


def selected_problems(options: argparse.Namespace) -> list[Problem]:
    problems = (
        Problem(m, n, k, dtype, dtype, b_transposed=layout == "nt")
        for dtype in options.dtype or _DEFAULT_DTYPES
        for m, n, k in options.shape or parse_shapes("default")
        for layout in options.layout or ["nn" if dtype == torch.float32 else "nt"]
    )
    return list(dict.fromkeys(problems))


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


def require_room(problem: Problem, device: torch.device) -> None:
    needed, (free, _) = bench_bytes(problem, device), torch.cuda.mem_get_info(device)
    if needed > free:
        raise pytest.UsageError(
            f"{problem.m}x{problem.n}x{problem.k} in {DTYPE_NAMES[problem.dtype]} is too big: "
            f"with its fp64 check it needs {needed / 2**30:,.1f} GiB, and the "
            f"{torch.cuda.get_device_name(device)} has {free / 2**30:.1f} GiB free"
        )


def _shapes(text: str) -> list[Shape]:
    try:
        return parse_shapes(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _dtype(text: str) -> torch.dtype:
    for dtype, name in DTYPE_NAMES.items():
        if text.lower() in (name, str(dtype).removeprefix("torch.")):
            return dtype
    raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(DTYPE_NAMES.values())}")

"""The command-line options that select the work."""

import argparse
from collections.abc import Callable, Sequence

import pytest
import torch

from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES

from .bench import bench_bytes
from .jobs import Job, Product, Transposition
from .shapes import SHAPE_SETS, Shape, parse_shapes, parse_sides

_DEFAULT_DTYPES = (torch.bfloat16, torch.float32)
_DEFAULT_TRANSPOSE = (8192, 8192)


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("gemm-suite")
    group.addoption(
        "--shape",
        action="extend",
        type=_explained(parse_shapes),
        metavar="MxNxK",
        help=f"A shape, one number for a cube, or a set ({', '.join(SHAPE_SETS)}). Repeatable.",
    )
    group.addoption(
        "--transpose",
        action="append",
        type=_explained(parse_sides),
        metavar="ROWSxCOLUMNS",
        help="A matrix to transpose, or one number for a square. Repeatable.",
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
        choices=("nn", "nt", "tn", "tt"),
        help="Which of a and b is a transposed view: nt is x @ w.T. Repeatable. "
        "Default: nn for fp32, otherwise nt.",
    )
    group.addoption(
        "--gpu", metavar="INDEX|NAME", help="A GPU's index, or part of its name. Default: 0."
    )


def selected_jobs(options: argparse.Namespace) -> list[Job]:
    """With neither --shape nor --transpose, the default shapes of both."""
    named, dtypes = options.shape or options.transpose, options.dtype or _DEFAULT_DTYPES
    products = (
        Product(shape, dtype, layout)
        for dtype in dtypes
        for shape in ((options.shape or []) if named else _default_shapes(dtype))
        for layout in options.layout or ["nn" if dtype == torch.float32 else "nt"]
    )
    sides = (options.transpose or []) if named else [_DEFAULT_TRANSPOSE]
    transposes = (Transposition(shape, dtype) for dtype in dtypes for shape in sides)
    jobs: list[Job] = [*products, *transposes]
    return list(dict.fromkeys(jobs))


def _default_shapes(dtype: torch.dtype) -> list[Shape]:
    # The CUDA cores need longer for 4096³ than the tensor cores for 8192³.
    return parse_shapes("4096" if dtype == torch.float32 else "default")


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


def require_room(job: Job, device: torch.device) -> None:
    needed, (free, _) = bench_bytes(job, device), torch.cuda.mem_get_info(device)
    if needed > free:
        raise pytest.UsageError(
            f"{'x'.join(map(str, job.shape))} in {DTYPE_NAMES[job.dtype]} is too big: "
            f"with its check it needs {needed / 2**30:,.1f} GiB, and the "
            f"{torch.cuda.get_device_name(device)} has {free / 2**30:.1f} GiB free"
        )


def _explained(parse: Callable[[str], object]) -> Callable[[str], object]:
    """argparse would hide a ValueError's message."""

    def parse_argument(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse_argument


def _dtype(text: str) -> torch.dtype:
    for dtype, name in DTYPE_NAMES.items():
        if text.lower() in (name, str(dtype).removeprefix("torch.")):
            return dtype
    raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(DTYPE_NAMES.values())}")

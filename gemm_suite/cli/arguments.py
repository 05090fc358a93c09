"""The arguments that several commands take."""

from typing import Annotated

import torch
import typer

from gemm_suite.analysis.inspection.subjects import stage_name
from gemm_suite.analysis.inspection.user_kernel import UserKernel
from gemm_suite.measuring.dtypes import parse_dtype
from gemm_suite.measuring.shapes import parse_shapes, parse_sides
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES

STAGES_HELP = (
    f"Stages, in reading order: {', '.join(GEMM_STAGES)}.\n\n"
    f"With --transpose: {', '.join(TRANSPOSES)}.\n\n"
    "For the kernel that the library picks: matmul, scaled_matmul, grouped_matmul."
)
StageArgument = Annotated[
    str | None, typer.Argument(help="A stage's name or number, such as multistage or s13.")
]
KernelOption = Annotated[
    str | None,
    typer.Option(help="In place of STAGE, your own: FILE.cu:STAGE or FILE.py:FUNCTION."),
]
DtypeOption = Annotated[
    str | None, typer.Option(help="bf16, fp16 or fp32. By default, the stage's first.")
]
ShapeOption = Annotated[str, typer.Option(help="MxNxK, or one number for a cube.")]
TransposeOption = Annotated[
    bool, typer.Option("--transpose", help="STAGE is a transpose, and the shape ROWSxCOLUMNS.")
]


def stage_or_kernel(stage: str | None, kernel: str | None, transpose: bool) -> str | UserKernel:
    if (stage is None) == (kernel is None):
        raise ValueError("give either a stage or --kernel")
    if stage is None or ":" in stage:
        return UserKernel.parse(stage or kernel or "", transpose)
    return stage_name(stage, transpose)


def chosen_dtype(text: str | None) -> torch.dtype | None:
    return None if text is None else parse_dtype(text)


def parse_shape(text: str) -> tuple[int, int, int]:
    shapes = parse_shapes(text)
    if shapes.name:
        raise ValueError(f"{text!r} is a set of shapes: give one, as MxNxK")
    return shapes.members[0][0]


def parse_sizes(text: str, transpose: bool) -> tuple[int, ...]:
    return parse_sides(text) if transpose else parse_shape(text)

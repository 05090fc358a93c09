"""The arguments that several commands take."""

from typing import Annotated

import torch
import typer

from gemm_suite.measuring.dtypes import parse_dtype
from gemm_suite.measuring.shapes import parse_shapes, parse_sides

StageArgument = Annotated[
    str,
    typer.Argument(help="A stage's name, such as multistage, or matmul for the library's kernel."),
]
DtypeOption = Annotated[
    str | None, typer.Option(help="bf16, fp16 or fp32. By default, the stage's first.")
]
ShapeOption = Annotated[str, typer.Option(help="MxNxK, or one number for a cube.")]
TransposeOption = Annotated[
    bool, typer.Option("--transpose", help="STAGE is a transpose, and the shape ROWSxCOLUMNS.")
]


def chosen_dtype(text: str | None) -> torch.dtype | None:
    return None if text is None else parse_dtype(text)


def parse_shape(text: str) -> tuple[int, int, int]:
    shapes = parse_shapes(text)
    if shapes.name:
        raise ValueError(f"{text!r} is a set of shapes: give one, as MxNxK")
    return shapes.members[0][0]


def parse_sizes(text: str, transpose: bool) -> tuple[int, ...]:
    return parse_sides(text) if transpose else parse_shape(text)

"""The sizes to benchmark, as users write them."""

import re

from gemm_suite.triton_kernels.common.operands import MAX_DIMENSION

Shape = tuple[int, int, int]
"""M, N, K."""

SHAPE_SETS = {
    "default": "4096 8192",
    "squares": " ".join(str(2**power) for power in range(5, 15)),
    "large": "4096 8192 4096x6144x4096 4096x28672x4096 4096x4096x14336",
    "medium": "1024 1024x2048x1024 2048 3072 512x4096x4096",
    "small": "32 256 512",
    "skinny": "1x4096x4096 16x6144x4096 16x4096x14336 128x4096x4096 128x28672x4096 256x256x65536",
    "ragged": "4096x50257x768 4095x4097x4093",
}


def parse_shapes(text: str) -> list[Shape]:
    """One shape, or those of a named set."""
    if named := SHAPE_SETS.get(text.strip().lower()):
        return [_parse_shape(member) for member in named.split()]
    return [_parse_shape(text)]


def parse_sides(text: str) -> tuple[int, int]:
    """The rows and columns of a matrix to transpose."""
    rows, cols = _parse_sizes(text, 2, "ROWSxCOLUMNS (4096x8192), or one number for a square")
    return rows, cols


def _parse_shape(text: str) -> Shape:
    form = (
        f"MxNxK (4096x6144x4096), one number for a cube (4096), or a set ({', '.join(SHAPE_SETS)})"
    )
    m, n, k = _parse_sizes(text, 3, form)
    return m, n, k


def _parse_sizes(text: str, count: int, form: str) -> list[int]:
    parts = [part.strip() for part in re.split("[xX×,]", text)]
    # No leading zeros: "1,024,000" is one number with separators, not a shape.
    if len(parts) not in (1, count) or not all(re.fullmatch("[1-9][0-9]*", part) for part in parts):
        raise ValueError(f"{text!r} is not a shape: give positive whole numbers as {form}")
    sizes = [int(part) for part in parts] * (count // len(parts))
    if max(sizes) > MAX_DIMENSION:
        raise ValueError(f"{text!r} is too big: each size must be at most {MAX_DIMENSION}")
    return sizes

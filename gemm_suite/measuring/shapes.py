"""The sizes to benchmark, as users write them."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from gemm_suite.triton_kernels.core.checks.arguments import MAX_DIMENSION

Shape = tuple[int, int, int]
"""M, N, K."""

# N×K of a block's four layers: query, key and value; attention's output; the MLP's two.
_MODEL_LAYERS = {
    "GPT-2": "2304x768 768x768 3072x768 768x3072",
    "Llama 3 8B": "6144x4096 4096x4096 28672x4096 4096x14336",
    "Qwen2.5 7B": "4608x3584 3584x3584 37888x3584 3584x18944",
}
_LISTED_SETS = {
    "default": "4096 8192",
    "squares": " ".join(str(2**power) for power in range(5, 15)),
    "large": "4096 8192 4096x6144x4096 4096x28672x4096 4096x4096x14336",
    "medium": "1024 1024x2048x1024 2048 3072 512x4096x4096",
    "small": "32 256 512",
    "skinny": "1x4096x4096 16x6144x4096 16x4096x14336 128x4096x4096 128x28672x4096 256x256x65536",
    "ragged": "4096x50257x768 4095x4097x4093",
    "models": " ".join(
        f"{tokens}x{layer}"
        for layers in _MODEL_LAYERS.values()
        for layer in layers.split()
        for tokens in (4, 256, 2048)
    ),
}
_SEPARATORS = "[xX×,]"
_WITH_THOUSANDS = "[1-9][0-9]{0,2}(,[0-9]{3})+"
_DEFAULT_SEED = 1
SET_NAMES = (*_LISTED_SETS, "random")


class Shapes(NamedTuple):
    name: str
    """Empty for a single shape."""
    members: list[tuple[Shape, str | None]]
    """Each with the layout that it comes with, if any."""


def parse_shapes(text: str) -> Shapes:
    """One shape, a named set, or `random:SEED`."""
    name = text.strip().lower()
    if drawn := re.fullmatch("random(?::([0-9]{1,9}))?", name):
        return Shapes(name, list(_random_problems(int(drawn[1] or _DEFAULT_SEED))))
    if name in _LISTED_SETS:
        return Shapes(name, [(_parse_shape(each), None) for each in _LISTED_SETS[name].split()])
    return Shapes("", [(_parse_shape(text), None)])


def _random_problems(seed: int) -> Iterator[tuple[Shape, str]]:
    draw = random.Random(seed).random  # its only method that no release of Python may change

    def log_uniform(low: int, high: int, multiple: int) -> int:
        return multiple * round(float(low * (high / low) ** draw()) / multiple)

    for layout in ("nt", "nn") * 100:
        yield (
            (log_uniform(1, 16384, 1), log_uniform(256, 16384, 8), log_uniform(256, 16384, 8)),
            layout,
        )


def parse_sides(text: str) -> tuple[int, int]:
    """The rows and columns of a matrix to transpose."""
    rows, cols = _parse_sizes(text, 2, "ROWSxCOLUMNS (4096x8192), or one number for a square")
    return rows, cols


def parse_sides_to_quantize(text: str) -> tuple[int, int]:
    rows, cols = parse_sides(text)
    if cols % 16:
        raise ValueError(f"{text!r} cannot be timed: the columns must be a multiple of 16")
    return rows, cols


def parse_batch(text: str) -> tuple[int, ...]:
    """A count of products or of groups, and then a shape."""
    form = "COUNTxMxNxK (96x1024x1024x64)"
    if not re.search(_SEPARATORS, text):
        raise ValueError(f"{text!r} is not a batch: give four sizes, as {form}")
    return tuple(_parse_sizes(text, 4, form))


def _parse_shape(text: str) -> Shape:
    form = (
        f"MxNxK (4096x6144x4096), one number for a cube (4096), or a set ({', '.join(SET_NAMES)})"
    )
    m, n, k = _parse_sizes(text, 3, form)
    return m, n, k


def _parse_sizes(text: str, count: int, form: str) -> list[int]:
    parts = [part.strip() for part in re.split(_SEPARATORS, text)]
    if len(parts) == 2 and re.fullmatch(_WITH_THOUSANDS, text.strip()) and parts[1][0] != "0":
        raise ValueError(
            f"{text!r} is ambiguous: it could be the one size {''.join(parts)}, "
            f"or the two sizes {'x'.join(parts)}. Give {form}"
        )
    if len(parts) > count or any(part.startswith("0") for part in parts):
        sizes_as_typed = [part.strip() for part in re.split("[xX×]", text)]
        if text.count(",") == 1 or len(sizes_as_typed) > 1:  # its commas can only mark thousands
            parts = [
                x.replace(",", "") if re.fullmatch(_WITH_THOUSANDS, x) else x
                for x in sizes_as_typed
            ]
    # No leading zeros: "1,024,000" is one number with separators, not a shape.
    if len(parts) not in (1, count) or not all(re.fullmatch("[1-9][0-9]*", part) for part in parts):
        raise ValueError(f"{text!r} is not a shape: give positive whole numbers as {form}")
    sizes = [int(part) for part in parts] * (count // len(parts))
    if max(sizes) > MAX_DIMENSION:
        raise ValueError(f"{text!r} is too big: each size must be at most {MAX_DIMENSION}")
    return sizes

"""The jobs that the options ask for, in families."""

import itertools
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest
import torch

from gemm_suite.analysis.naming import default_layout
from gemm_suite.registry.steps import (
    BATCH,
    CUBE,
    DEEP_FP8,
    EXPERTS,
    LARGE_CUBE,
    MATRIX,
    SHORT_K,
    STEPS,
)
from gemm_suite.triton_kernels.core.problem import DTYPE_NAMES

from .jobs import (
    QUANTIZING_BLOCKS,
    Batched,
    FastScaled,
    Gated,
    Grouped,
    Job,
    Linear,
    Product,
    Quantizing,
    Residual,
    Scaled,
    Tf32,
    Transposition,
)
from .options import SCALINGS, SELECTORS, SHAPE_OPTIONS
from .shapes import Shape, Shapes, parse_batch, parse_shapes

_DEFAULT_FUSED = {Linear: SHORT_K, Gated: (4096, 14336, 4096), Residual: CUBE}
_DEFAULT_BATCHES = {Batched: BATCH, Grouped: EXPERTS}
_SURVEYED_FP8 = "4096 8192 4096x7168x2048 128x7168x2048 16x4096x14336"
_SURVEYED_BATCHES = "96x1024x1024x64 96x1024x64x1024 8x2048x2048x2048 1024x64x64x64 192x197x197x64"
_SURVEYED_EXPERTS = (8, 14336, 4096), (64, 1408, 2048), (128, 768, 2048)


def selected_jobs(options: Namespace, has_bf16: bool = True) -> dict[Job, list[str]]:
    """Each with the names of the families that it was asked for in."""
    jobs: dict[Job, list[str]] = {}
    half = torch.bfloat16 if has_bf16 else torch.float16
    for family, job in (_survey if options.survey else _chosen)(options, half):
        families = jobs.setdefault(replace(job, sustained=True) if options.sustained else job, [])
        if family and family not in families:
            families.append(family)
    return jobs


def names_shapes(options: Namespace) -> bool:
    return any(getattr(options, name) for name in SHAPE_OPTIONS)


def _chosen(options: Namespace, half: torch.dtype) -> Iterator[tuple[str, Job]]:
    """If no shape is named, each operation's default ones."""
    fused = {Linear: options.linear, Gated: options.gated, Residual: options.residual}
    batches = {Batched: options.batched, Grouped: options.grouped}
    named = names_shapes(options)
    if options.scaling and not options.fp8:
        raise pytest.UsageError("--scaling needs --fp8, with a shape")
    dtypes = options.dtype or (half, torch.float32)
    for dtype in dtypes:
        for shapes in (options.shape or []) if named else _default_shapes(dtype):
            yield from _products(shapes, dtype, options.layout)
        if not named and dtype != torch.float32:
            yield from _lessons_shapes(dtype, options.layout)
        for kind, sets in fused.items():
            if not named and dtype != torch.float32:
                yield "", kind(_DEFAULT_FUSED[kind], dtype)
            for name, members in sets or []:
                yield from ((name, kind(shape, dtype)) for shape, _ in members)
    for batch, given in batches.items():
        shapes_of_batches = (given or []) if named else [_DEFAULT_BATCHES[batch]]
        for sizes, dtype in itertools.product(shapes_of_batches, options.dtype or [half]):
            if named or dtype == torch.bfloat16:
                yield "", batch(sizes, dtype)
    for name, members in options.fp8 or []:
        for (shape, _), scaling in itertools.product(members, options.scaling or SCALINGS):
            yield name and f"{name} {scaling}", _scaled(shape, scaling)
    if not named and not options.dtype:
        yield from (
            ("", _scaled(DEEP_FP8, x)) for x in ("tensorwise_fast", "tensorwise", "blockwise")
        )
    for sides in options.quantize or []:
        yield from (("", Quantizing(sides, layout)) for layout in QUANTIZING_BLOCKS)
    is_default = not named and torch.float32 in dtypes
    for name, members in [parse_shapes("4096")] if is_default else options.tf32 or []:
        for (shape, own), layout in itertools.product(members, options.layout or [None]):
            yield name, Tf32(shape, torch.float32, layout or own or "nt")
    for dtype in dtypes:
        for sides in (options.transpose or []) if named else [MATRIX]:
            yield "", Transposition(sides, dtype)


def _scaled(shape: Shape, scaling: str) -> Job:
    kind = FastScaled if scaling.endswith("_fast") else Scaled
    return kind(shape, torch.float8_e4m3fn, scaling)


def _default_shapes(dtype: torch.dtype) -> list[Shapes]:
    # The CUDA cores need longer for 4096³ than the tensor cores for 8192³.
    return [*map(parse_shapes, ["4096"] if dtype == torch.float32 else ["4096", "8192"])]


def _lessons_shapes(dtype: torch.dtype, layouts: Sequence[str] | None) -> Iterator[tuple[str, Job]]:
    """A stage that is for another shape than the large cubes is also timed there, beside the stage
    that it follows.
    """
    stages: defaultdict[Any, tuple[str, ...]] = defaultdict(tuple)
    for name, step in STEPS.items():
        if step.op == "matmul" and step.shape not in (CUBE, LARGE_CUBE):
            stages[step.shape] += step.after, name
    for shape, layout in itertools.product(stages, layouts or ["nt"]):
        yield "", Product(shape, dtype, layout, stages=stages[shape])


def _products(
    shapes: Shapes, dtype: torch.dtype, layouts: Sequence[str] | None = None
) -> Iterator[tuple[str, Job]]:
    for shape, own_layout in shapes.members:
        for layout in layouts or [own_layout or default_layout(DTYPE_NAMES[dtype])]:
            yield shapes.name, Product(shape, dtype, layout)


def _survey(options: Namespace, half: torch.dtype) -> Iterator[tuple[str, Job]]:
    taken = "survey", "dtype", "kernel"
    if others := [x for x in SELECTORS if x not in taken and getattr(options, x)]:
        raise pytest.UsageError(f"--survey chooses its own work, so it takes no --{others[0]}")
    for own in [dtype for dtype in options.dtype or () if dtype != torch.float32] or [half]:
        for family, job in _families(own):
            if not options.dtype or job.dtype in options.dtype:
                yield family, job


def _families(half: torch.dtype) -> Iterator[tuple[str, Job]]:
    yield from _products(parse_shapes("large"), half)
    for _, job in _products(parse_shapes("large"), half):
        yield "sustained", replace(job, sustained=True)
    for dtype, layout in ((half, "nn"), (half, "tn"), (torch.float16, "nt")):
        yield "layouts", Product(CUBE, dtype, layout)
    for name in ("medium", "small", "skinny", "ragged"):
        yield from _products(parse_shapes(name), half)
    for shape in ((8192, 3072, 768), (4096, 16384, 4096)):
        yield "fused", Linear(shape, half)
    for shape in ((16, 14336, 4096), (4096, 14336, 4096), (8192, 2048, 768)):
        yield "gated", Gated(shape, half)
    for shape in (CUBE, (8192, 768, 3072)):
        yield "residual", Residual(shape, half)
    yield "fp32", Product(CUBE, torch.float32, "nn")
    yield from (("tf32", Tf32(CUBE, torch.float32, layout)) for layout in ("nt", "nn", "tn"))
    for scaling, text in itertools.product(SCALINGS, _SURVEYED_FP8.split()):
        yield scaling, _scaled(parse_shapes(text).members[0][0], scaling)
    yield from (("batched", Batched(parse_batch(x), half)) for x in _SURVEYED_BATCHES.split())
    for (groups, n, k), rows in itertools.product(_SURVEYED_EXPERTS, (256, 16384)):
        yield "grouped", Grouped((groups, rows, n, k), half)
    for sides, layout in itertools.product(((4096, 4096), (8192, 7168)), QUANTIZING_BLOCKS):
        yield "quantizing", Quantizing(sides, layout)
    for name in ("models", "random"):
        yield from _products(parse_shapes(name), half)

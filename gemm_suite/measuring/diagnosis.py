"""A wrong product's errors: how large they are, where they lie, and a likely cause."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

_SAMPLES = 64
_TILE_SIDES = 16, 32, 64, 128, 256
_ROUNDING = 0.05  # a relative error beyond this is no matter of precision


class _Sample(NamedTuple):
    """Some of the wrong elements, on which a cause is tried."""

    rows: Tensor
    cols: Tensor
    found: Tensor
    allowed: Tensor

    def equals(self, values: Tensor) -> Tensor:
        """`values` has a row for each element, and a column for each candidate."""
        error = (values - self.found[:, None]).abs()
        rounding = torch.finfo(self.found.dtype).eps * values.abs()
        return (error <= self.allowed[:, None] + rounding).all(0)


def diagnose(
    out: Tensor, exact: Tensor, allowed: Tensor, wrong: Tensor, factors: tuple[Tensor, ...]
) -> str:
    """`factors` are `a` and `b` if `exact` is just their product, and otherwise empty."""
    rows = wrong.any(1).nonzero()[:, 0]
    rows = rows[torch.linspace(0, len(rows) - 1, _SAMPLES, dtype=torch.float64).long()]
    chances = torch.rand(_SAMPLES, out.shape[1], generator=torch.Generator().manual_seed(0))
    cols = ((1 + chances.to(out.device)) * wrong[rows]).argmax(1)
    sample = _Sample(rows, cols, out[rows, cols], allowed[rows, cols])

    extent = f"{int(wrong.count_nonzero()):,} of {wrong.numel():,} are wrong{_place(wrong)}"
    if sample.found.isnan().all():
        return f"{extent}: unwritten, or NaN"
    error = (sample.found - exact[rows, cols]).nan_to_num(0, torch.inf, -torch.inf)
    size = float(error.square().mean().sqrt() / (exact.norm() / exact.numel() ** 0.5))
    causes = [*_wrong_layout(sample, exact, factors), *_part_of_k(sample, factors)]
    if size < _ROUNDING:
        causes.append("as if inputs or sums had too few bits")
    return ", ".join([extent, f"by about {size:.2g} of a typical element", *causes[:1]])


def _place(wrong: Tensor) -> str:
    rows, cols = (wrong.any(dim).nonzero()[:, 0] for dim in (1, 0))
    box = [f"{int(x[0])} to {int(x[-1])}" for x in (rows, cols)]
    is_spread = all(
        x[-1] - x[0] + 1 == size for x, size in zip((rows, cols), wrong.shape, strict=True)
    )
    place = "" if is_spread else f", in rows {box[0]} and columns {box[1]}"
    for side in _TILE_SIDES:
        whole = wrong[: len(wrong) // side * side, : wrong.shape[1] // side * side]
        if whole.numel() and not whole.any():
            return f"{place}, only in edge tiles"
    return place


def _wrong_layout(sample: _Sample, exact: Tensor, factors: tuple[Tensor, ...]) -> Iterator[str]:
    (m, n), rows, cols = exact.shape, sample.rows, sample.cols
    position = rows * n + cols
    if sample.equals(exact[position % m, position // m, None]):
        yield "as if the result was stored transposed"
    for index, x in enumerate(factors):
        if x.is_contiguous() or x.T.is_contiguous():
            misread = x.as_strided(x.shape, (1, len(x)) if x.is_contiguous() else (x.shape[1], 1))
            terms = _terms(sample, *factors[:index], misread, *factors[index + 1 :])
            if sample.equals(terms.sum(1, keepdim=True)):
                yield f"as if {'ab'[index]} was read transposed"


def _part_of_k(sample: _Sample, factors: tuple[Tensor, ...]) -> Iterator[str]:
    if not sample.found.any():
        yield "and are zero"
    if factors:
        terms = _terms(sample, *factors)
        for end, sums in (("last", terms.cumsum(1)), ("first", terms.flip(1).cumsum(1))):
            if len(kept := sample.equals(sums[:, :-1]).nonzero()):
                yield f"as if the {end} {terms.shape[1] - 1 - int(kept[-1])} of K were left out"


def _terms(sample: _Sample, *factors: Tensor) -> Tensor:
    a, b = factors
    return a[sample.rows].double() * b.T[sample.cols].double()

"""Picking a kernel for any views, and deciding which of them must be copied. Needs no GPU."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from .device import Device
from .layout import aligned_length, as_matrix, is_transposed, new_matrix
from .needs import Needs, why_not_matrix
from .problem import Problem
from .routes import Route
from .tuning import Pads, Tuned


@dataclass(frozen=True)
class Choice:
    """What `matmul` does with some operands."""

    stage: str
    config: str
    copies: tuple[str, ...]
    """Those of "a", "b" and "out" that pass through a temporary copy."""


@dataclass(frozen=True)
class Staging:
    """The layout of a copy that a kernel can read. Its padding is outside the view."""

    transposed: bool
    padded: bool
    only_pads: bool
    """The original lies the same way, so that the back end's own kernel can copy it."""

    def new(self, x: torch.Tensor) -> torch.Tensor:
        """For (..., columns), as a matrix."""
        rows, columns = x.shape[:-1].numel(), x.shape[-1]
        return new_matrix(x, rows, columns, x.dtype, self.transposed, self.padded)


@dataclass(frozen=True)
class Decision:
    route: Route
    device: Device
    problem: Problem
    """As the kernel sees it, after the copies."""
    a: Staging | None
    b: Staging | None
    writes_in_place: bool

    def choice(self) -> Choice:
        copied = {"a": self.a, "b": self.b, "out": not self.writes_in_place}
        config = str(self.route.gemm.choose_config(self.problem, self.device))
        return Choice(self.route.stage, config, tuple(name for name in copied if copied[name]))


def decide(
    routes: Sequence[Route],
    a: torch.Tensor,
    b: torch.Tensor,
    out: torch.Tensor | None,
    out_dtype: torch.dtype,
    precision: str,
    device: Device,
) -> Decision:
    """For a well-formed, non-empty product. Takes the first route that can do it, or if the cost
    model knows that one, the fastest of those that it knows, with the padding that pays.
    """
    if a.dtype != torch.float32:
        precision = "ieee"
    target = None if out is None else as_matrix(out)
    if target is not None and why_not_matrix("out", target):
        target = None
    in_place = out is None or target is not None
    if target is None:
        target = torch.empty(a.shape[:-1].numel(), b.shape[1], dtype=out_dtype, device="meta")

    reason = None
    predictions: list[tuple[float, Decision]] = []
    staged = functools.cache(lambda needs, pads: _staged(needs, a, b, target, pads))
    for route in routes:
        gemm = route.gemm
        if not route.serves((*target.shape, len(b)), a.dtype, precision):
            continue
        problem, a_staging, b_staging = staged(gemm.needs, (False, False))
        reason = gemm.why_not_on(problem, device)
        if reason := reason or gemm.needs.why_not_output(problem.n, out_dtype, target):
            continue
        if not isinstance(gemm.choose_config, Tuned):
            if predictions:
                break
            return Decision(route, device, problem, a_staging, b_staging, in_place)
        for microseconds, pads in gemm.choose_config.paddings(problem, device):
            problem, a_staging, b_staging = staged(gemm.needs, pads)
            decision = Decision(route, device, problem, a_staging, b_staging, in_place)
            predictions.append((microseconds, decision))
    if not predictions:
        raise ValueError(reason)  # the last route's, which is the most portable
    return min(predictions, key=lambda prediction: prediction[0])[1]


def _staged(
    needs: Needs, a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, pads: Pads
) -> tuple[Problem, Staging | None, Staging | None]:
    matrix, a_staging, b_staging = as_matrix(a), None, None
    if matrix is None or pads[0] or needs.why_not_a(matrix):
        a_staging = _staging(a, needs.takes_transposed_a, needs)
        matrix = a_staging.new(torch.empty_like(a, device="meta"))
    if pads[1] or needs.why_not_b(b):
        b_staging = _staging(b, needs.takes_transposed_b, needs)
        b = b_staging.new(torch.empty_like(b, device="meta"))
    return needs.problem(matrix, b, out), a_staging, b_staging


def _staging(x: torch.Tensor, may_transpose: bool, needs: Needs) -> Staging:
    # Keep the direction of the original, unless padding such short lines would double the size.
    rows, columns = x.shape[:-1].numel(), x.shape[-1]
    transposed = x.ndim == 2 and is_transposed(x)
    if aligned_length(1, x.dtype) > (rows if transposed else columns):
        transposed = rows > columns
    transposed &= may_transpose

    matrix = as_matrix(x)
    lies_alike = matrix is not None and not why_not_matrix("x", matrix.T if transposed else matrix)
    return Staging(transposed, needs.aligned_inputs, needs.aligned_inputs and lies_alike)

"""Picking a kernel for any views, and deciding which of them must be copied. Needs no GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from .device import Device
from .layout import aligned_length, as_matrix, is_transposed
from .needs import Needs, why_not_matrix
from .problem import Problem
from .routes import Route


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

    def copy(self, x: torch.Tensor) -> torch.Tensor:
        """Of (..., columns), as a matrix."""
        rows, columns = x.shape[:-1].numel(), x.shape[-1]
        length = rows if self.transposed else columns
        pitch = aligned_length(length, x.dtype) if self.padded else length
        copy = x.new_empty_strided((rows, columns), (1, pitch) if self.transposed else (pitch, 1))
        copy.view(x.shape).copy_(x)
        return copy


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
    """Takes the first route that suits a well-formed, non-empty product."""
    problem = Problem(a.shape[:-1].numel(), b.shape[1], b.shape[0], a.dtype, out_dtype)
    target = None if out is None else as_matrix(out)
    if target is not None and why_not_matrix("out", target):
        target = None
    route = _first_suitable(routes, problem, target, precision, device)

    needs, matrix = route.gemm.needs, as_matrix(a)
    a_staging = b_staging = None
    if matrix is None or needs.why_not_a(matrix):
        a_staging = _staging(a, needs.takes_transposed_a, needs)
    if needs.why_not_b(b):
        b_staging = _staging(b, needs.takes_transposed_b, needs)
    problem = replace(
        problem,
        a_transposed=needs.takes_transposed_a and _ends_up_transposed(matrix, a_staging),
        b_transposed=needs.takes_transposed_b and _ends_up_transposed(b, b_staging),
    )
    in_place = out is None or target is not None
    return Decision(route, device, problem, a_staging, b_staging, in_place)


def _first_suitable(
    routes: Sequence[Route],
    problem: Problem,
    out: torch.Tensor | None,
    precision: str,
    device: Device,
) -> Route:
    if problem.dtype != torch.float32:
        precision = "ieee"
    routes = [r for r in routes if r.precision == precision and problem.dtype in r.gemm.dtypes]
    if not routes:
        raise NotImplementedError(f"precision={precision!r} has no kernel: use 'ieee'")
    for route in routes:
        gemm = route.gemm
        reason = gemm.why_not_on(problem, device)
        reason = reason or gemm.needs.why_not_output(problem.n, problem.out_dtype, out)
        if not reason and route.suits(problem, gemm.choose_config(problem, device), device):
            return route
    raise ValueError(reason)  # the last route is the most portable, and suits any problem


def _staging(x: torch.Tensor, may_transpose: bool, needs: Needs) -> Staging:
    # Keep the direction of the original, unless padding such short lines would double the size.
    rows, columns = x.shape[:-1].numel(), x.shape[-1]
    transposed = x.ndim == 2 and is_transposed(x)
    if aligned_length(1, x.dtype) > (rows if transposed else columns):
        transposed = rows > columns
    return Staging(may_transpose and transposed, needs.aligned_inputs)


def _ends_up_transposed(x: torch.Tensor | None, staging: Staging | None) -> bool:
    return staging.transposed if staging else x is not None and is_transposed(x)

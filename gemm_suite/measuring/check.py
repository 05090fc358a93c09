"""Whether a kernel computes its result, all of it, and writes nothing else."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch.nn.functional import gelu, silu

from gemm_suite.references.fp8 import quantized
from gemm_suite.registry.fp8 import QUANTIZED, results_in
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.core.problem.fp8 import Block

from .diagnosis import diagnose

_BLOCK_ELEMENTS = 1 << 24
_GUARD_BYTE = 0x5A
_GUARD_ROWS = 256  # the tallest tile
_STEEPEST_SLOPE = 1.13  # of GELU and of SiLU
_TF32_EPS = 2**-10
_FAST_EXP_ERROR = 2**-16  # relative, for arguments up to where fp32 underflows
_FAST_TANH_ERROR = 2**-9  # what GELU makes of the hardware's tanh, which is good to 11 bits


class WrongResult(AssertionError):
    """A kernel failed its check."""


class GuardBands:
    """`inside` starts as bytes that are NaN in every float type."""

    def __init__(self, size: int, guard: int, device: torch.device) -> None:
        memory = torch.full((size + 2 * guard,), _GUARD_BYTE, dtype=torch.uint8, device=device)
        self.inside = memory[guard:-guard].fill_(0xFF)
        self._bands = {"before": memory[:guard], "after": memory[-guard:]}

    def require_intact(self, what: str) -> None:
        for side, band in self._bands.items():
            if (band != _GUARD_BYTE).any():
                raise WrongResult(f"wrote into the guard band {side} {what}")


class Checker(ABC):
    def __init__(self, expected: torch.Tensor, out_dtype: torch.dtype) -> None:
        self._exact, self._out_dtype = expected, out_dtype

    @abstractmethod
    def compare(self, out: torch.Tensor) -> float:
        """Raises unless every element is right. Returns ‖out - exact‖ / ‖exact‖."""

    def check(self, compute_into: Callable[[torch.Tensor], object]) -> float:
        """Run on a poisoned output between guard bands. Returns the relative error.

        A launch error or an asynchronous one propagates as it is.
        """
        shape, dtype = self._exact.shape, self._out_dtype
        size, guard = shape.numel() * dtype.itemsize, guard_bytes(shape[-1], dtype)
        bands = GuardBands(size, guard, self._exact.device)
        out = bands.inside.view(dtype).view(shape)
        compute_into(out)
        if out.is_cuda:
            torch.cuda.synchronize(out.device)
        bands.require_intact("the output")
        return self.compare(out)


class ExactChecker(Checker):
    def __init__(self, expected: torch.Tensor) -> None:
        super().__init__(expected, expected.dtype)

    def compare(self, out: torch.Tensor) -> float:
        wrong = out != self._exact
        if wrong.any():
            row, col = _first(wrong)
            raise WrongResult(f"{_found(out, row, col)}, and should be {self._exact[row, col]:.7g}")
        return 0.0


class QuantizingChecker(Checker):
    def __init__(self, x: torch.Tensor, block: Block, like_out: torch.Tensor) -> None:
        super().__init__(like_out, like_out.dtype)
        self._shape, self._block = x.shape, block
        self._parts = [ExactChecker(part.float()) for part in quantized(x, block, QUANTIZED)]

    def compare(self, out: torch.Tensor) -> float:
        parts = zip(self._parts, results_in(out, self._shape, self._block), strict=True)
        return max(checker.compare(part.float()) for checker, part in parts)


Bounded = tuple[torch.Tensor, torch.Tensor]
"""Exact values, and how far from them a right kernel's can be before it rounds them."""
Finish = Callable[[torch.Tensor, torch.Tensor, slice], Bounded]
"""An epilogue, of some rows' sums and bounds."""


def bias_and_gelu(bias: torch.Tensor) -> Finish:
    return lambda sums, drift, rows: (
        gelu(sums + bias, approximate="tanh"),
        _STEEPEST_SLOPE * drift + _FAST_TANH_ERROR,
    )


def plus(residual: torch.Tensor) -> Finish:
    return lambda sums, drift, rows: (sums + residual[rows], drift)


def swiglu(sums: torch.Tensor, drift: torch.Tensor, rows: slice) -> Bounded:
    (gate, up), (of_gate, of_up) = sums.chunk(2, dim=1), drift.chunk(2, dim=1)
    factor = silu(gate)
    of_factor = _STEEPEST_SLOPE * of_gate + _FAST_EXP_ERROR * factor.abs()
    return factor * up, of_factor * (up.abs() + of_up) + factor.abs() * of_up


class ProductChecker(Checker):
    """Holds `a @ b` in fp64, after any epilogue, and how far each element of a right result can be
    from it.
    """

    def __init__(
        self,
        a: torch.Tensor,
        b: torch.Tensor,
        out_dtype: torch.dtype,
        finish: Finish | None = None,
        rounds_twice: bool = False,
        in_tf32: bool = False,
        tensor_core_drift: float = 0.0,
    ) -> None:
        shape = a.shape[0], b.shape[1] // (2 if finish is swiglu else 1)
        super().__init__(a.new_empty(shape, dtype=torch.float64), out_dtype)
        self._allowed = torch.empty_like(self._exact, dtype=torch.float32)
        # For the diagnosis. Those in fp64 are dequantized copies, too large to keep.
        self._factors = () if finish or a.dtype == torch.float64 else (a, b)
        b = b.double()
        b_size = b.abs()
        # Each of the K fp32 additions errs by up to an ulp of a partial sum, which |a| @ |b|
        # bounds, and the errors add like a random walk. The result is then rounded once.
        summing = (math.sqrt(a.shape[1]) + 2) * torch.finfo(torch.float32).eps
        if in_tf32:  # so do those of rounding both factors; this allows a dozen deviations
            summing += _TF32_EPS * min(1, 8 / math.sqrt(a.shape[1]))
        summing += tensor_core_drift
        out_type = torch.finfo(out_dtype)
        for rows in _row_blocks(a.shape[0], max(b.shape)):
            block = a[rows].double()
            sums, drift = block @ b, summing * (block.abs() @ b_size)
            if rounds_twice:
                drift += out_type.eps / 2 * (sums.abs() + drift)
            self._exact[rows], drift = finish(sums, drift, rows) if finish else (sums, drift)
            magnitude = (self._exact[rows].abs() + drift).clamp(min=out_type.smallest_normal)
            self._allowed[rows] = drift + out_type.eps / 2 * magnitude

    @classmethod
    def of_several(cls, pairs: Iterable[Sequence[torch.Tensor]], *shape: int) -> "ProductChecker":
        """For products whose results lie one below the other, in a tensor of that shape."""
        whole, *others = parts = [cls(a, b, a.dtype) for a, b in pairs]
        whole._exact = torch.cat([x._exact for x in parts]).view(shape)
        whole._factors = ()
        whole._allowed = torch.cat([whole._allowed, *(x._allowed for x in others)])
        return whole

    def compare(self, out: torch.Tensor) -> float:
        out, exact, squared_error = out.flatten(0, -2), self._exact.flatten(0, -2), 0.0
        wrong = torch.empty_like(out, dtype=torch.bool)
        for rows in _row_blocks(*out.shape):
            error = (out[rows].double() - exact[rows]).abs()
            wrong[rows] = ~(error <= self._allowed[rows])  # written so that NaN is wrong
            squared_error += float(error.square().sum())
        if wrong.any():
            first = _first(wrong)
            raise WrongResult(
                f"{_found(out, *first)}, and should be {exact[first]:.7g} ± "
                f"{self._allowed[first]:.2g}. "
                + diagnose(out, exact, self._allowed, wrong, self._factors)
            )
        return math.sqrt(squared_error) / (float(exact.norm()) or 1.0)


def fp8_drift(k: int, promotes: bool) -> float:
    """Hopper's tensor cores truncate FP8's sums to about 14 bits. Promoted, those of the steps err
    like a random walk. Otherwise each addition loses a part of the whole sum.
    """
    return 2**-8 / math.sqrt(k) + (0 if promotes else 2**-16 * math.sqrt(k))


def product_checker_bytes(problem: Problem) -> int:
    """At least what a ProductChecker for this problem allocates at its peak."""
    m, n, k = problem.c.batch * problem.m, problem.n, problem.k
    output = m * n * problem.c.dtype.itemsize + 2 * guard_bytes(n, problem.c.dtype)
    temporaries = 6 * 8 * max(_BLOCK_ELEMENTS, n, k)
    return (8 + 4 + 1) * m * n + 2 * 8 * k * n + output + temporaries


def _first(wrong: torch.Tensor) -> tuple[int, int]:
    return divmod(int(wrong.view(torch.uint8).argmax()), wrong.shape[1])


def _found(out: torch.Tensor, row: int, col: int) -> str:
    value = float(out[row, col])
    found = "NaN or was never written" if math.isnan(value) else f"{value:.7g}"
    return f"element ({row}, {col}) is {found}"


def guard_bytes(n: int, dtype: torch.dtype) -> int:
    return _GUARD_ROWS * min(n, 1 << 16) * dtype.itemsize


def _row_blocks(rows: int, width: int) -> Iterator[slice]:
    """A few rows at a time, because fp64 temporaries of a whole large matrix would not fit."""
    step = max(1, _BLOCK_ELEMENTS // width)
    return (slice(start, start + step) for start in range(0, rows, step))

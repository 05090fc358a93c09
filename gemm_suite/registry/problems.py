"""The problems of the operations beyond one plain product, with weights stored as (N, K)."""

from dataclasses import replace
from typing import cast

import torch

from gemm_suite.triton_kernels.core.problem import Epilogue, Groups, Operand, Problem, ScaledProduct
from gemm_suite.triton_kernels.core.problem.fp8 import Scheme

COUNT_IN_AN_EXAMPLE = 8


def batched(shape: tuple[int, ...], dtype: torch.dtype) -> Problem:
    count, m, n, k = shape
    a, weights, c = (
        Operand.contiguous(name, dtype, count, *sides)
        for name, sides in {"a": (m, k), "b": (n, k), "out": (m, n)}.items()
    )
    return Problem((a, weights.flipped().named("b")), c)


def grouped(shape: tuple[int, ...], dtype: torch.dtype) -> Problem:
    count, rows, n, k = shape
    one, offsets = Problem.dense(rows, n, k, dtype), Operand.dense("offsets", torch.int32, 1, count)
    return Problem((one.a, batched(shape, dtype).b), one.c, groups=Groups(offsets))


def scaled(shape: tuple[int, int, int], scheme: Scheme, fast_accum: bool) -> ScaledProduct:
    """Block scales lie as torch needs them. Our kernels take any layout."""
    problem = ScaledProduct.of_size(shape, scheme, fast_accum)
    if scheme != "block":
        return problem
    a, b = problem.epilogue.operands.values()
    of_a, of_b = a._replace(pitch=a.rows), b._replace(pitch=b.rows + -b.rows % 4)
    of_a, of_b = (x._replace(transposed=True) for x in (of_a, of_b))
    return replace(problem, epilogue=Epilogue(scale_a=of_a, scale_b=of_b))


def example_of(kind: str, shape: tuple[int, int, int], dtype: torch.dtype) -> Problem:
    """Of a `Problem.kind`."""
    if kind in ("a batch", "groups"):
        return (batched if kind == "a batch" else grouped)((COUNT_IN_AN_EXAMPLE, *shape), dtype)
    return scaled(shape, cast(Scheme, kind.partition("-")[0]), "fast_accum" in kind)

"""Tiles of every kind that the cost model can choose, also where it would not choose them."""

import math
import random

import pytest
import torch

from gemm_suite.triton_kernels.common.problem import Problem
from tests.calibration.samples import KERNELS
from tests.gpu.requirements import supported_dtype, this_device
from tests.operands import (
    assert_exact_and_contained,
    assert_rounded_once,
    exact_linear,
    framed_inputs,
)
from tests.routes import forced

SHAPES = [(7, 4104, 1096), (203, 1001, 2056), (1100, 4100, 136), (4200, 4104, 584)]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_random_candidate_in_a_random_form(kernel, shape, seed):
    route, rng = KERNELS[kernel], random.Random(f"{kernel}{shape}{seed}")
    dtype = supported_dtype(route.gemm, rng.choice(route.gemm.dtypes))
    b_transposed, a_transposed = seed % 2 == 0, seed == 3
    problem = Problem(*shape, dtype, dtype, b_transposed, a_transposed, alignments=(16, 16))
    config = rng.choice(list(route.gemm.choose_config.candidates(problem, this_device())))
    a, b = framed_inputs(*shape, dtype, b_transposed, a_transposed=a_transposed)

    if seed:
        assert_exact_and_contained(
            lambda out: forced(route, a, b, out, config=config).run(a, b, out),
            a,
            b,
            rng.choice([dtype, dtype, torch.float32]),
        )
    else:
        b /= 16
        bias, (out, kept) = (
            a.new_empty(shape[1]).normal_(),
            (a.new_full(shape[:2], math.nan) for _ in range(2)),
        )
        forced(route, a, b, out, "silu", config).run(a, b, out, bias, kept)
        assert_rounded_once(out, exact_linear(a, b.T, bias, "silu"), dtype)
        assert_rounded_once(kept, exact_linear(a, b.T, bias), dtype)

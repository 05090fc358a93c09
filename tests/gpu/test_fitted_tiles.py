"""Tiles of every kind that the cost model can choose, also where it would not choose them."""

import dataclasses
import functools
import math
import random

import pytest
import torch
import triton
import triton.language as tl

from gemm_suite.registry.public import MODELLED
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.problem import Operand
from gemm_suite.triton_kernels.runtime import TritonCall
from tests.gpu.requirements import supported_dtype, this_device
from tests.operands import (
    assert_exact,
    assert_exact_and_contained,
    assert_rounded_once,
    exact_gated,
    exact_linear,
    framed,
    framed_inputs,
    integers,
)
from tests.routes import GATED, ROUTES, misaligned, run_by

SHAPES = [(7, 4104, 1096), (203, 1001, 2056), (1100, 4100, 136), (4200, 4104, 584)]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kernel", MODELLED)
def test_a_random_candidate_in_a_random_form(kernel, shape, seed):
    rng = random.Random(f"{kernel}{shape}{seed}")
    dtype = supported_dtype(MODELLED[kernel], rng.choice(MODELLED[kernel].dtypes))
    a, b = framed_inputs(*shape, dtype, b_transposed=seed % 2 == 0, a_transposed=seed == 3)
    problem = misaligned(product_of(a, b, None), 16)  # which has the most candidates
    config = rng.choice(list(MODELLED[kernel].choose_config.candidates(problem, this_device())))

    if seed:
        assert_exact_and_contained(
            lambda out: run_by(kernel, a, b, out, config=config),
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
        run_by(kernel, a, b, out, bias, "silu", kept, config)
        assert_rounded_once(out, exact_linear(a, b.T, bias, "silu"), dtype)
        assert_rounded_once(kept, exact_linear(a, b.T, bias), dtype)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kernel", GATED)
def test_a_random_gated_candidate(kernel, shape, seed):
    (m, n, k), rng = shape, random.Random(f"{kernel}{shape}{seed}")
    dtype = supported_dtype(GATED[kernel].kernel, [torch.bfloat16, torch.half][seed % 2])
    a, both = framed_inputs(m, 2 * (n + -n % 8), k, dtype, seed != 1, a_transposed=seed == 3)
    gate, up = (x[:, :n] for x in both.div_(32).chunk(2, dim=1))
    candidates = GATED[kernel].kernel.choose_config.candidates
    config = rng.choice(list(candidates(product_of(a, both, None), this_device())))
    config = dataclasses.replace(config, bn=config.bn // 2)

    out, kept, kept_up = (a.new_full((m, n), math.nan) for _ in range(3))
    keeps = seed % 2 == 0
    run_by(
        kernel,
        a,
        gate,
        out,
        None,
        "silu",
        kept if keeps else None,
        config,
        up_weight=up,
        up=kept_up,
    )
    assert_rounded_once(out, exact_gated(a, gate.T, up.T), dtype)
    if keeps:
        assert_exact(kept, a, gate)
        assert_exact(kept_up, a, up)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kernel", [name for name in MODELLED if name.endswith("fitted_tiles")])
def test_a_random_candidate_with_a_residual(kernel, shape, seed):
    dtype = supported_dtype(MODELLED[kernel])
    a, b = framed_inputs(*shape, dtype, b_transposed=seed % 2 == 0)
    problem = misaligned(product_of(a, b, None), 16)
    configs = MODELLED[kernel].choose_config.candidates(problem, this_device())
    config = random.Random(f"{shape}{seed}").choice([x for x in configs if x.bk == 64 or not seed])
    (_, out), (_, residual) = (framed(*shape[:2], dtype, math.nan, "cuda") for _ in range(2))
    residual.copy_(integers(*shape[:2]))
    run_by(kernel, a, b, out, config=config, residual=residual)
    assert torch.equal(out, (a.double() @ b.double() + residual).to(dtype))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kernel", [name for name in ROUTES if ".tf32_" in name])
def test_a_random_candidate_in_tf32_rounds_to_nearest(kernel, shape, seed):
    dtype = supported_dtype(ROUTES[kernel].kernel)
    a, b = framed_inputs(*shape, dtype, b_transposed=seed == 0)
    configs = ROUTES[kernel].kernel.choose_config.candidates(product_of(a, b, None), this_device())
    config = random.Random(f"{shape}{seed}").choice(list(configs))
    whole = a.clone(), b.clone()
    run_by(
        kernel, a.mul_(1 - 2**-14), b.mul_(1 - 2**-14), out := a.new_empty(shape[:2]), config=config
    )
    assert_exact(out, *whole)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kernel", [name for name in MODELLED if name != "cuda.cluster_split_k"])
def test_a_sum_has_the_same_bits_anywhere_in_a_tile(kernel, seed):
    """Edge tiles overlap their neighbours, and either may store last. The kernel that is left out
    adds in several orders, and so stores each sum once.
    """
    m, n, k = 2100, 2120, 328
    dtype = supported_dtype(MODELLED[kernel])
    x, weight = (torch.randn(rows, k, dtype=dtype, device="cuda") / 4 for rows in (m, n))
    out = x.new_empty(m, n, dtype=dtype if seed else torch.float32)
    configs = MODELLED[kernel].choose_config.candidates(product_of(x, weight.T, out), this_device())
    config = random.Random(seed).choice(list(configs))
    run = functools.partial(run_by, kernel, activation="gelu" if seed else None, config=config)

    run(x[:1].repeat(m, 1), weight.T, out.fill_(math.nan))
    assert (out == out[:1]).all()
    run(x, weight[:1].repeat(n, 1).T, out.fill_(math.nan))
    assert (out == out[:, :1]).all()


@triton.jit
def _store_rank(ranks):
    rank = tl.inline_asm_elementwise("mov.u32 $0, %cluster_ctarank;", "=r", [], tl.int32, True, 1)
    block = tl.inline_asm_elementwise("mov.u32 $0, %ctaid.x;", "=r", [], tl.int32, True, 1)
    tl.store(ranks + block, rank + 10 * tl.program_id(0) + 1000 * tl.num_programs(0))


@pytest.mark.parametrize("neighbours", [3, 1, 2, 4])
def test_neighbours_start_as_a_cluster_and_keep_their_own_program_ids(neighbours):
    supported_dtype(MODELLED["triton.split_k"])
    ranks = torch.zeros(12, dtype=torch.int32, device="cuda")
    TritonCall(
        _store_rank, 12, (Operand.of("ranks", ranks),), {}, this_device(), cluster=neighbours
    ).run({"ranks": ranks})
    assert ranks.tolist() == [12000 + 10 * block + block % neighbours for block in range(12)]

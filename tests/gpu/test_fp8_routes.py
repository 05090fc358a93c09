"""Every kernel for FP8, with tiles of every kind, also where others would be chosen."""

import math

import pytest
import torch

from gemm_suite.triton_kernels.core.functions.scaled_matmul import scaled_product
from tests.gpu.requirements import supported_dtype
from tests.operands import SENTINEL, exact_scaled, framed_inputs, integers, powers_of_two
from tests.routes import SCALED, run_problem

MODES = [("tensor", False), ("row", True), ("block", False)]


def run(name, shape, scheme, fast, out_dtype=torch.bfloat16, has_bias=False, **changes):
    (m, n, _), dtype = shape, supported_dtype(SCALED[name].kernel)
    a, b = framed_inputs(*shape, dtype, b_transposed=True)
    scale_a, scale_b = powers_of_two(a, b, scheme, transposed=has_bias)
    bias = integers(n) if has_bias else None
    frame = torch.full((m + 512, n), SENTINEL, dtype=out_dtype, device="cuda")
    out = frame[256:-256].fill_(math.nan)
    tensors = {"a": a, "b": b, "scale_a": scale_a, "scale_b": scale_b, "bias": bias}
    problem = scaled_product(*tensors.values(), out_dtype, fast)
    run_problem(name, problem, tensors | {"out": out}, **changes)
    assert torch.equal(out, exact_scaled(a, b, scale_a, scale_b, scheme, bias).to(out_dtype))
    out.fill_(SENTINEL)
    assert (frame == SENTINEL).all(), "wrote outside the result"


@pytest.mark.parametrize(("scheme", "fast"), MODES)
@pytest.mark.parametrize("shape", [(3, 4104, 2200), (100, 1001, 192), (4200, 4104, 520)], ids=str)
@pytest.mark.parametrize("name", SCALED)
def test_its_own_choice_of_tile(name, shape, scheme, fast):
    run(name, shape, scheme, fast, has_bias=shape[0] > 3)


def tiles():
    for bm, bn, down, across in (
        (64, 32, 1, 1),
        (64, 256, 2, 1),
        (128, 64, 1, 2),
        (128, 256, 2, 1),
    ):
        changes = {"bm": bm, "bn": bn, "warps": bm // 16, "stages": 3, "cluster_m": down}
        yield pytest.param(
            "cuda.scaled_tiles",
            changes | {"cluster_n": across, "defers_stores": True},
            id=f"cuda-{bm}x{bn}",
        )
        yield pytest.param("triton.scaled_tiles", changes, id=f"triton-{bm}x{bn}")


@pytest.mark.parametrize(("scheme", "fast"), MODES)
@pytest.mark.parametrize(("name", "changes"), list(tiles()))
def test_every_kind_of_tile(name, changes, scheme, fast):
    out_dtype = torch.float32 if scheme == "tensor" else torch.half
    run(name, (2100, 2312, 648), scheme, fast, out_dtype, **changes)


@pytest.mark.parametrize("k", [1024, 1025, 1700])
@pytest.mark.parametrize("name", ["cuda.scaled_tiles", "triton.scaled_tiles"])
def test_wide_tiles_around_the_depth_from_which_warpgroups_are_staggered(name, k):
    run(name, (4200, 2312, k), "row", True, has_bias=True, bm=128, bn=256, warps=8, stages=4)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("bn", [96, 160, 192])
def test_widths_that_are_no_powers_of_two(bn, fast):
    run("cuda.scaled_tiles", (2100, 2312, 648), "row", fast, has_bias=True, bn=bn, stages=3)

"""Every kernel that `matmul` and `linear` can pick on any GPU, compiled for this one."""

import itertools
import math

import pytest
import torch

from gemm_suite.registry.fused import BiasAndGelu
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stages import FUSED
from gemm_suite.triton_kernels.core.problem import Operand
from tests.gpu.requirements import supported_dtype, this_device
from tests.operands import (
    SENTINEL,
    assert_exact_and_contained,
    assert_rounded_once,
    exact_linear,
    framed,
    framed_inputs,
    integers,
)
from tests.routes import FUSING, ROUTES, run_by

# Ragged, for the largest tiles and the smallest.
SHAPES = [(1300, 2056, 200), (70, 40, 72)]


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("name", ROUTES)
def test_every_layout(name, layout):
    dtype = supported_dtype(ROUTES[name].kernel)
    for shape in SHAPES:
        a, b = framed_inputs(*shape, dtype, layout[1] == "t", a_transposed=layout[0] == "t")

        def compute_into(out, a=a, b=b):
            run_by(name, a, b, out)

        assert_exact_and_contained(compute_into, a, b, dtype)


@pytest.mark.parametrize(("activation", "keeps"), [("gelu", True), ("relu", False)])
@pytest.mark.parametrize("name", FUSING)
def test_bias_and_activation(name, activation, keeps):
    dtype = supported_dtype(ROUTES[name].kernel)
    for m, n, k in SHAPES:
        a, b = framed_inputs(m, n, k, dtype, b_transposed=True)
        b /= 16
        bias = framed(1, n, dtype, math.nan, "cuda")[1][0].normal_()
        out, kept = a.new_full((2, m, n), math.nan)
        run_by(name, a, b, out, bias, activation, kept if keeps else None)
        assert_rounded_once(out, exact_linear(a, b.T, bias, activation), dtype)
        if keeps:
            assert_rounded_once(kept, exact_linear(a, b.T, bias), dtype)


@pytest.mark.parametrize("name", FUSING)
def test_up_and_residual(name):
    dtype = supported_dtype(ROUTES[name].kernel)
    for m, n, k in SHAPES:
        a, b = framed_inputs(m, n, k, dtype, b_transposed=True)
        out, up, residual = integers(3, m, n, dtype=dtype)
        run_by(name, a, b, out.fill_(math.nan), None, "relu", up=up, residual=residual)
        assert_rounded_once(out, exact_linear(a, b.T, None, "relu") * up + residual, dtype)


@pytest.mark.parametrize("b_transposed", [False, True])
@pytest.mark.parametrize("backend", APIS)
def test_the_fusing_lesson(backend, b_transposed):
    kernel = getattr(FUSED["fused_epilogue"], backend)
    dtype = supported_dtype(kernel)
    for m, n, k in [*SHAPES, (1, 1, 1), (129, 257, 65)]:
        a, b = framed_inputs(m, n, k, dtype, b_transposed)
        bias = framed(1, n, dtype, math.nan, "cuda")[1][0].normal_()
        frame, out = framed(m, n, dtype, SENTINEL, "cuda")
        BiasAndGelu(kernel)(a, b.div_(16), bias, out=out)
        assert_rounded_once(out, exact_linear(a, b.T, bias, "gelu_tanh"), dtype)
        out.fill_(SENTINEL)
        assert (frame == SENTINEL).all()


@pytest.mark.parametrize("dtype", [torch.half, torch.float32], ids=str)
@pytest.mark.parametrize("backend", APIS)
def test_padding_from_every_offset_reads_only_the_view(backend, dtype):
    library = APIS[backend].library
    for cols, first in itertools.product((3, 17, 203), (0, 5)):
        x = torch.full((33, cols + 10 + cols % 2 + 1), math.nan, dtype=dtype, device="cuda")
        x = x[:, first : first + cols].normal_()
        copy = Operand.dense("out", dtype, *x.shape, padded=True)
        out = x.new_zeros(copy.rows, copy.pitch)
        library.aligned_copy(Operand.of("x", x), copy, this_device()).run({"x": x, "out": out})
        assert torch.equal(out[:, :cols], x)
        assert not out[:, cols:].any()

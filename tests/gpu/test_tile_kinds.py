"""Each kind of tile, with each kind of epilogue."""

import functools
import math
from dataclasses import replace

import pytest
import torch
import triton

from gemm_suite.registry.public import MODELLED
from tests.gpu.requirements import supported_dtype
from tests.operands import (
    assert_exact_and_contained,
    assert_rounded_once,
    exact_linear,
    framed,
    framed_inputs,
    integers,
)
from tests.routes import run_by
from tests.tiles import EVERY_KIND, KINDS, shape_for, tile

each_kind = pytest.mark.parametrize(("kernel", "kind"), EVERY_KIND)


@pytest.mark.parametrize("form", ["nt", "nn", "a ragged result"])
@each_kind
def test_a_plain_product(kernel, kind, form):
    config, dtype = KINDS[kernel][kind], supported_dtype(MODELLED[kernel])
    m, n, k = shape_for(config)
    a, b = framed_inputs(m, n - (form == "a ragged result"), k, dtype, form != "nn")
    assert_exact_and_contained(lambda out: run_by(kernel, a, b, out, config=config), a, b, dtype)


@pytest.mark.parametrize(
    ("kernel", "kind"),
    [
        (kernel, kind)
        for kernel, kind in EVERY_KIND
        if "fitted_tiles" in kernel and not KINDS[kernel][kind].defers_stores
    ],
)
def test_a_tile_for_one_wave_also_runs_several(kernel, kind):
    config, dtype = KINDS[kernel][kind], supported_dtype(MODELLED[kernel])
    a, b = framed_inputs(*shape_for(replace(config, defers_stores=True)), dtype, b_transposed=True)
    assert_exact_and_contained(lambda out: run_by(kernel, a, b, out, config=config), a, b, dtype)


@each_kind
def test_a_bias_and_an_activation_whose_input_is_kept(kernel, kind):
    config, dtype = KINDS[kernel][kind], supported_dtype(MODELLED[kernel], torch.half)
    m, n, k = shape_for(config)
    a, b = framed_inputs(m, n, k, dtype, b_transposed=True)
    bias, (out, kept) = a.new_empty(n).normal_(), a.new_full((2, m, n), math.nan)
    run_by(kernel, a, b.div_(16), out, bias, "silu", kept, config)
    assert_rounded_once(out, exact_linear(a, b.T, bias, "silu"), dtype)
    assert_rounded_once(kept, exact_linear(a, b.T, bias), dtype)


@each_kind
def test_a_residual(kernel, kind):
    config, dtype = KINDS[kernel][kind], supported_dtype(MODELLED[kernel])
    m, n, k = shape_for(config)
    a, b = framed_inputs(m, n, k, dtype, b_transposed=True)
    (_, out), (_, residual) = (framed(m, n, dtype, math.nan, "cuda") for _ in range(2))
    run_by(kernel, a, b, out, config=config, residual=residual.copy_(integers(m, n)))
    assert torch.equal(out, (a.double() @ b.double() + residual).to(dtype))


@pytest.mark.parametrize("width", [16, 24, 40])
@pytest.mark.parametrize("kernel", [x for x in KINDS if "fitted" in x or "cluster" in x])
def test_a_tile_that_is_smaller_than_what_wgmma_reads(kernel, width):
    dtype, splits = supported_dtype(MODELLED[kernel]), 2 if "split" in kernel else 1
    config = tile(8, width, 4, swapped=False, defers=False, splits=splits)
    a, b = framed_inputs(5, 1000, 648, dtype, b_transposed=True)
    assert_exact_and_contained(lambda out: run_by(kernel, a, b, out, config=config), a, b, dtype)


@pytest.mark.parametrize("steps", range(1, 10))
@pytest.mark.parametrize("kernel", ["cuda.fitted_tiles", "triton.fitted_tiles"])
def test_staggered_warpgroups_and_early_loads_with_few_steps(kernel, steps):
    dtype = supported_dtype(MODELLED[kernel])
    for m, defers in (128, False), (2500, False), (2500, True):
        a, b = framed_inputs(m, 4104, 64 * steps - 8, dtype, b_transposed=True)
        run = functools.partial(run_by, kernel, a, b, config=tile(128, 128, 4, defers=defers))
        assert_exact_and_contained(run, a, b, dtype)


@pytest.mark.parametrize(
    ("kernel", "m", "config"),
    [
        ("triton.fitted_tiles", 300, tile(128, 128, 5, defers=False)),
        ("triton.fitted_tiles", 9000, tile(256, 128, 4)),
        ("triton.fitted_tiles", 13, tile(16, 64, 5, swapped=False, defers=False)),
        ("triton.workspace_split_k", 300, tile(128, 64, 5, (1, 1), False, False, splits=3)),
    ],
    ids=["one wave", "several", "low", "split"],
)
def test_an_untested_triton_gets_gluons_own_barriers(kernel, m, config, monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.60.0")
    dtype = supported_dtype(MODELLED[kernel])
    a, b = framed_inputs(m, 520, 584, dtype, b_transposed=True)
    assert_exact_and_contained(lambda out: run_by(kernel, a, b, out, config=config), a, b, dtype)


@pytest.mark.parametrize("kernel", ["cuda.fitted_tiles", "triton.fitted_tiles"])
def test_blocks_with_little_to_store_outlive_their_neighbours_signals(kernel):
    """Most of the last column of clusters lies outside C, and the next launch is waiting."""
    dtype, config = supported_dtype(MODELLED[kernel]), tile(128, 64, 8, (2, 4), False, False)
    a, b = framed_inputs(1273, 520, 1024, dtype, b_transposed=False)

    def repeatedly(out):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            for _ in range(50):
                run_by(kernel, a, b, out, config=config)
        for _ in range(200):
            graph.replay()

    run_by(kernel, a, b, a.new_empty(1273, 520), config=config)
    assert_exact_and_contained(repeatedly, a, b, dtype)

"""Plain Triton kernels give exact answers in the interpreter. It has no Gluon and no bf16 dot."""

import dataclasses
import functools

import pytest
import torch

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.registry.stages import STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.functions.gradients import gradient_of
from gemm_suite.triton_kernels.core.functions.grouped_matmul import (
    grouped_product,
    product_over_groups,
)
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.problem import Epilogue, Operand, Problem
from gemm_suite.triton_kernels.library.activations import ACTIVATIONS
from gemm_suite.triton_kernels.library.epilogue_gradient import EPILOGUE_GRADIENT
from tests.marks import quick_among, quick_if
from tests.operands import (
    assert_exact,
    assert_exact_and_contained,
    assert_near,
    assert_rounded_once,
    exact_grouped,
    exact_linear,
    exact_over_groups,
    framed_inputs,
    integers,
    offsets_of,
)
from tests.routes import ROUTES, fused, run_as_on

THREE_SMS = dataclasses.replace(H100, sm_count=3)
ALONE = {"dependent_launch": False}  # the interpreter has no inline assembly


def plain(stages):
    return [
        name
        for name, stage in stages.items()
        if "gluon" not in stage.triton.source.read_text("utf-8")
    ]


def run_stage(name, shape, b_transposed, fp32_out):
    gemm = STAGES[name].triton
    run = functools.partial(run_as_on, THREE_SMS, gemm, bm=64, bn=64, bk=32, group_m=2, **ALONE)
    dtype = gemm.dtypes[-1]
    b_transposed &= gemm.needs.takes_transposed_b
    a, b = framed_inputs(*shape, dtype, b_transposed, device="cpu")
    out_dtype = torch.float32 if fp32_out else dtype
    assert_exact_and_contained(lambda out: run(a, b, out), a, b, out_dtype)


@pytest.mark.parametrize(
    "shape",
    quick_among([(1, 8, 1), (64, 64, 32), (65, 40, 33), (129, 264, 97)], (65, 40, 33)),
    ids=str,
)
@pytest.mark.parametrize(
    ("b_transposed", "fp32_out"), [quick_if(False, False, False), (True, True)]
)
@pytest.mark.parametrize("name", plain(STAGES))
def test_stage_is_exact_and_stays_inside_its_views(interpret, name, shape, b_transposed, fp32_out):
    interpret(run_stage, name, shape, b_transposed, fp32_out)


def run_splits(name, in_library, splits):
    gemm = ROUTES[f"triton.{name}"].kernel if in_library else STAGES[name].triton
    run = functools.partial(run_as_on, H100, gemm, bm=64, bn=64, bk=16, splits=splits, **ALONE)
    a, b = framed_inputs(65, 70, 170, torch.float16, True, device="cpu")
    assert_exact_and_contained(lambda out: run(a, b, out), a, b, torch.float16)


@pytest.mark.parametrize("splits", quick_among([1, 3, 11], 3))
@pytest.mark.parametrize("name", quick_among(["split_k", "cluster_split_k"], "split_k"))
@pytest.mark.parametrize("in_library", quick_among([False, True], True))
def test_the_splits_of_k_cover_it_once(interpret, name, in_library, splits):
    interpret(run_splits, name, in_library, splits)


def run_fitted(name, layout, k, splits):
    kernel = ROUTES[f"triton.{name}"].kernel
    dtype = torch.half if name == "fitted_mma" else torch.float32
    a, b = framed_inputs(11, 77, k, dtype, layout[1] == "t", "cpu", layout[0] == "t")
    config = Config(8, 64, 32, warps=4, splits=splits, swapped=layout in ("nt", "tn"))

    def compute_into(out):
        kernel.plan(product_of(a, b, out), H100, config).run({"a": a, "b": b, "out": out})

    assert_exact_and_contained(compute_into, a, b, dtype)


@pytest.mark.parametrize(("k", "splits"), [quick_if(False, 3, 1), (97, 4), quick_if(False, 104, 3)])
@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("name", ["fitted_mma", "fitted_fma"])
def test_whole_vectors_and_the_rest_cover_k_once(interpret, name, layout, k, splits):
    interpret(run_fitted, name, layout, k, splits)


def run_stream_k(sm_count):
    gemm, device = STAGES["stream_k"].triton, dataclasses.replace(H100, sm_count=sm_count)
    run = functools.partial(run_as_on, device, gemm, bm=32, bn=32, bk=16)
    a, b = framed_inputs(65, 72, 530, torch.float16, True, device="cpu")
    assert_exact_and_contained(lambda out: run(a, b, out), a, b, torch.float32)


@pytest.mark.parametrize("sm_count", quick_among([4, 5, 9, 31, 50], 5))
def test_stream_k_hands_sums_over_however_the_tiles_divide(interpret, sm_count):
    interpret(run_stream_k, sm_count)


def run_transpose(name, shape):
    x = torch.randn(shape)
    out = torch.empty(shape[::-1])
    plan = TRANSPOSES[name].triton.plan(Problem.transposition(*shape, x.dtype), H100, **ALONE)
    plan.run({"x": x, "out": out})
    assert torch.equal(out, x.T)


@pytest.mark.parametrize(
    "shape", quick_among([(16, 48), (48, 16), (33, 65), (1, 4097)], (33, 65)), ids=str
)
@pytest.mark.parametrize("name", plain(TRANSPOSES))
def test_transpose_is_exact(interpret, name, shape):
    interpret(run_transpose, name, shape)


def run_fused(name, activation):
    kernel = ROUTES[f"triton.{name}"].kernel
    dtype = kernel.dtypes[-1]
    a, b = framed_inputs(65, 72, 97, dtype, False, "cpu", kernel.needs.takes_transposed_a)
    bias, (out, kept) = torch.randn(1, 72).to(dtype), torch.empty(2, 65, 72, dtype=dtype)
    b /= 16
    problem = fused(product_of(a, b, out), True, activation, True)
    plan = kernel.plan(problem, THREE_SMS, bm=64, bn=64, bk=32, **ALONE)
    plan.run({"a": a, "b": b, "out": out, "bias": bias, "preactivation": kept})
    assert_rounded_once(out, exact_linear(a, b.T, bias, activation), dtype)
    assert_rounded_once(kept, exact_linear(a, b.T, bias), dtype)


@pytest.mark.parametrize("activation", [None, *ACTIVATIONS])
@pytest.mark.parametrize(
    "name",
    quick_among(["pipelined", "wmma", "swizzled_order", "split_k", "cluster_split_k"], "wmma"),
)
def test_bias_and_activation_are_fused(interpret, name, activation):
    interpret(run_fused, name, activation)


def run_backwards(activation):
    grad, x, up = (each.requires_grad_() for each in torch.randn(3, 300, 70).unbind())
    tensors = {"grad": grad, "preactivation": x, "up": up}
    incoming, *kept = (Operand.of(name, each) for name, each in tensors.items())
    problem = gradient_of(Epilogue(None, activation, *kept), incoming, torch.float32)
    outputs = {
        y.name: torch.empty(y.rows, y.pitch) for y in (problem.c, problem.of_up, problem.of_bias)
    }
    EPILOGUE_GRADIENT.plan(problem, H100, **ALONE).run({**tensors, **outputs, "out": grad})
    of_x, of_up = torch.autograd.grad(ACTIVATIONS[activation].function(x) * up, (x, up), grad)
    for actual, expected in zip(outputs.values(), (of_x, of_up, of_x.sum(0)[None]), strict=True):
        assert_near(actual[:, :70], expected)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_an_epilogue_runs_backwards(interpret, activation):
    interpret(run_backwards, activation)


def run_batches(name):
    kernel, offsets = ROUTES[f"triton.{name}"].kernel, offsets_of([5, 0, 70, 1], "cpu")
    dtype = kernel.dtypes[-1]

    def run(problem, shape, **tensors):
        out = torch.full(shape, torch.nan, dtype=dtype)
        kernel.plan(problem, H100, bm=32, bn=32, bk=16).run({**tensors, "out": out})
        return out

    a, b, x, grad = (
        integers(*shape, dtype=dtype, device="cpu")
        for shape in ((2, 1, 40, 24), (4, 24, 40), (90, 24), (90, 40))
    )
    assert_exact(run(product_of(a, b, None), (2, 4, 40, 40), a=a, b=b), a, b)
    result = run(grouped_product(x, b, offsets), (90, 40), a=x, b=b, offsets=offsets)
    assert torch.equal(result.double(), exact_grouped(x, b, offsets))
    if kernel.needs.takes_transposed_a:
        tensors = {"a.T": x, "b": grad, "offsets": offsets}
        result = run(product_over_groups(x, grad, offsets), b.shape, **tensors)
        assert torch.equal(result.double(), exact_over_groups(x, grad, offsets))


@pytest.mark.parametrize("name", quick_among(["swizzled_order", "pipelined"], "swizzled_order"))
def test_batches_and_groups_find_their_tiles(interpret, name):
    interpret(run_batches, name)

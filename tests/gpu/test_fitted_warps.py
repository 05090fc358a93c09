"""Every tile of the kernels that fit their tiles on any GPU, also as older ones compile them."""

import dataclasses
import itertools
import math

import pytest
import torch

from gemm_suite.registry.public import PRICED
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from tests.gpu.requirements import this_device
from tests.gpu.test_older_gpus import OLDER, pretend
from tests.operands import (
    assert_exact_and_contained,
    assert_rounded_once,
    exact_linear,
    framed_inputs,
)
from tests.routes import every_tile, fused, plan_by


def forms():
    """The layouts, splits and edges take turns, so that each tile compiles only twice."""
    for name, device in itertools.product(PRICED, OLDER):
        for dtype in PRICED[name].dtypes[-2:] if name.endswith(("_mma", "_fma")) else ():
            for layouts in (("nt", "nn"), ("tn", "tt")):
                for turn, config in enumerate(every_tile(name, dtype, device, layouts[0])):
                    if dtype == torch.bfloat16 and turn % 5:
                        continue
                    layout, splits = layouts[turn % 2], 1 + 2 * (turn % 3 == 0)
                    tile = f"{config.bm}x{config.bn}x{config.bk}" + "-sliced" * (config.slices > 1)
                    label = f"{name}-{device.arch}-{str(dtype)[6:]}-{layout}-{tile}-{splits}"
                    config = dataclasses.replace(config, splits=splits)
                    # Rows that end inside a vector are loaded by other code.
                    more = (8, 40, 24) if (turn // 2 + (layouts[0] == "tn")) % 2 else (3, 41, 5)
                    yield pytest.param(name, device, dtype, layout, config, more, id=label)


@pytest.mark.parametrize(("name", "device", "dtype", "layout", "config", "more"), list(forms()))
def test_a_tile_is_exact(name, device, dtype, layout, config, more):
    shape = 2 * config.bm + more[0], config.bn + more[1], 7 * config.bk + more[2]
    a, b = framed_inputs(*shape, dtype, layout[1] == "t", a_transposed=layout[0] == "t")

    def compute_into(out):
        launch = plan_by(name, product_of(a, b, out), device, config).launch(a.device)
        launch.run({"a": a, "b": b, "out": out})

    with pretend(device):
        assert_exact_and_contained(compute_into, a, b, dtype)


@pytest.mark.parametrize("shape", [(3, 72, 40), (30, 200, 4100), (7, 4104, 264)], ids=str)
@pytest.mark.parametrize("name", [x for x in PRICED if x.endswith(("_mma", "_fma"))])
def test_low_tiles_and_the_reduction_apply_the_whole_epilogue(name, shape):
    dtype, (m, n, _) = PRICED[name].dtypes[0], shape
    if dtype == torch.bfloat16 and this_device().capability < 80:
        pytest.skip("needs sm_80 or later")
    a, b = framed_inputs(*shape, dtype, b_transposed=True)
    b /= 16
    bias, residual = a.new_empty(n).normal_(), a.new_empty(m, n).normal_()
    out, kept = (a.new_full((m, n), math.nan) for _ in range(2))
    problem = fused(product_of(a, b, out), True, "relu", keeps=True, residual=True)
    tensors = {"bias": bias, "preactivation": kept, "residual": residual}
    plan_by(name, problem, this_device()).launch(a.device).run(
        {"a": a, "b": b, "out": out} | tensors
    )
    assert_rounded_once(kept, exact_linear(a, b.T, bias), dtype)
    assert_rounded_once(out, exact_linear(a, b.T, bias, "relu") + residual, dtype)

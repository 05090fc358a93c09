"""What the inline PTX of Triton's `fitted_tiles` takes for granted about the installed compiler."""

import re

import pytest
import torch
import triton

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.registry.public import APIS
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.library.fitted_tiles import gemm_fitted_tiles
from tests.marks import quick_if
from tests.routes import fused, misaligned, plan_by
from tests.tiles import EVERY_KIND, KINDS, shape_for, tile

IN_PTX = [
    quick_if(kind == "an odd height in a cluster of 8", kernel, kind)
    for kernel, kind in EVERY_KIND
    if kernel.startswith("triton")
]


@pytest.mark.parametrize(("kernel", "kind"), IN_PTX)
def test_slabs_and_tensor_maps_are_where_the_ptx_looks_for_them(kernel, kind, monkeypatch, capfd):
    config = KINDS[kernel][kind]
    problem = fused(Problem.dense(*shape_for(config), torch.half, layout="nt"), True, "gelu", True)
    plan = plan_by(kernel, problem, H100, config)
    monkeypatch.setenv("MLIR_ENABLE_DUMP", "1")
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    gemm_fitted_tiles.device_caches.clear()
    compiled, constants = compile_plan(plan), plan.calls()[0].options["C"]

    placed = re.findall(
        r"local_alloc *\{allocation.offset = (\d+).*?<(\d+)x(\d+)x", capfd.readouterr().err
    )
    expected = zip(
        constants.OFFSETS.value, constants.COUNTS.value, constants.SIDES.value, strict=True
    )
    assert set(expected) <= {tuple(map(int, each)) for each in placed}
    named = set(re.findall(r"mov.b64 map, (\w+);", compiled.ptx))
    assert named == set(re.findall(r"\.b8 (\w+)\[128\]", compiled.ptx)[:2])
    assert compiled.uses("cp.async.bulk.tensor*multicast") == (config.cluster > 1)
    assert compiled.dynamic_shared_bytes + 1024 <= H100.shared_bytes


def test_sizes_that_share_a_config_share_a_compiled_kernel():
    def compiled(m):
        problem = Problem.dense(m, 4096, 4096, torch.half, layout="nt")
        return compile_plan(plan_by("triton.fitted_tiles", problem, H100, config)).cubin

    config = tile(136, 128, 5)
    assert compiled(1024) is compiled(1023)


def test_an_untested_release_gets_none_of_it(monkeypatch):
    problem = misaligned(Problem.dense(512, 2048, 4096, torch.half, layout="nt"), 16)
    assert APIS["triton"].library.select(problem, H100).config.cluster > 1
    monkeypatch.setattr(triton, "__version__", "3.60.0")
    plan = plan_by("triton.fitted_tiles", problem, H100)
    assert not plan.calls()[0].options["C"].IN_PTX
    with pytest.raises(ValueError, match="needs a tested release of Triton for a cluster"):
        plan_by("triton.fitted_tiles", problem, H100, tile(64, 64, 4, (2, 1))).calls()


@pytest.mark.parametrize(
    ("config", "rule"),
    [
        (tile(100, 64, 4), "a multiple of 8 for the length"),
        (tile(64, 64, 4, (3, 1)), "a power of two of blocks"),
        (tile(32, 128, 4, swapped=False), "a multiple of 64 for bm"),
        (tile(32, 64, 3, defers=False, splits=8), "room for the partial sums"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_an_impossible_tile_is_refused_with_the_rule(config, rule):
    problem = Problem.dense(512, 512, 4096, torch.half, layout="nt")
    with pytest.raises(ValueError, match=rule):
        plan_by("triton.fitted_tiles", problem, H100, config).calls()


@pytest.mark.parametrize("residual", [False, True])
def test_any_length_takes_one_wgmma_that_stays_in_flight(residual):
    problem = fused(Problem.dense(2048, 768, 3072, torch.half, layout="nt"), residual=residual)
    config = tile(96 if residual else 152, 128, 5, (1, 2))
    compiled = compile_plan(plan_by("triton.fitted_tiles", problem, H100, config))
    assert set(re.findall(r"HGMMA\.64x(\d+)", compiled.sass)) == {str(config.bm)}
    assert "DEPBAR.LE gsb0, 0x1" in compiled.sass
    assert "BRA.U.ANY" not in compiled.sass  # as where ptxas takes the producer to be divergent

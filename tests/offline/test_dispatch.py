"""What the public functions pick on each GPU, and that it compiles there."""

import subprocess
import sys

import pytest
import torch
import triton

from gemm_suite.analysis.inspection.architectures import DEVICES, H100
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stages import STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.problem import Problem
from tests.files import ROOT
from tests.marks import exhaustive, quick_among
from tests.routes import FUSING, ROUTES, compile_for, fused, plan_by

TURING, AMPERE = DEVICES[:2]
WITHOUT_GLUON = """
import sys
sys.modules["triton.experimental.gluon"] = None
import gemm_suite
from gemm_suite.triton_kernels.api import API
print(*(route.kernel.name for route in API.library.routes))
print(*(kernel.stage for kernel in gemm_suite.kernels() if kernel.backend == "triton"))
"""


def require_its_gluon(twin):
    if reason := twin.why_unavailable() if twin else "it imports what this Gluon lacks":
        pytest.skip(reason)


def select(backend, shape, dtype, device, precision="ieee", bias=False):
    problem = fused(Problem.dense(*shape, dtype, layout="nt"), bias)
    return APIS[backend].library.select(problem, device, precision)


@pytest.mark.parametrize("backend", APIS)
@pytest.mark.parametrize(
    ("shape", "device", "stage", "tile"),
    [
        ((4096, 4096, 4096), H100, "fitted_tiles", "bm=256 bn=128"),
        ((3072, 3072, 3072), H100, "fitted_tiles", "bn=192"),
        ((4096, 50257, 768), H100, "fitted_tiles", "defers_stores"),
        ((16, 1024, 16384), H100, "split_k", "bm=16"),
        ((256, 256, 65536), H100, "split_k", "splits="),
        ((4096, 4096, 4096), AMPERE, "swizzled_order", "bm=256 bn=128"),
    ],
)
def test_the_choice_follows_the_shape_and_the_gpu(backend, shape, device, stage, tile):
    if backend == "triton":
        route = ROUTES.get(f"triton.{stage}")
        require_its_gluon(route and route.kernel)
    plan = select(backend, shape, torch.float16, device)
    assert plan.kernel.name.endswith(stage)
    assert tile in str(plan.config)


@pytest.mark.parametrize("backend", APIS)
def test_what_turing_lacks_is_named(backend):
    with pytest.raises(ValueError, match="needs sm_80 or later for bf16"):
        select(backend, (64, 64, 64), torch.bfloat16, TURING)
    with pytest.raises(ValueError, match="needs sm_80 or later"):
        select(backend, (64, 64, 64), torch.float32, TURING, "tf32")


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.arch)
@pytest.mark.parametrize("backend", APIS)
@exhaustive
def test_each_gpu_gets_kernels_that_compile_and_fit(backend, device):
    kinds = [(torch.float16, "ieee"), (torch.float32, "ieee"), (torch.float32, "tf32")]
    for dtype, precision in kinds[:2] if device == TURING else kinds:
        plan = select(
            backend, (4096, 4096, 4096), dtype, device, precision, bias=precision == "ieee"
        )
        assert compile_plan(plan).dynamic_shared_bytes <= device.shared_bytes
    transposition = Problem.transposition(4096, 4096, torch.float16)
    assert compile_for(APIS[backend].library.transpose, transposition, device).cubin


@pytest.mark.parametrize("name", quick_among(ROUTES, "cuda.fitted_tiles", "triton.fitted_tiles"))
def test_every_route_compiles_in_its_most_demanding_forms(name):
    kernel = ROUTES[name].kernel
    require_its_gluon(kernel)
    turned = Problem.dense(4096, 4096, 4096, kernel.dtypes[0], torch.float32, "tn")
    full = fused(Problem.dense(4096, 4096, 4096, kernel.dtypes[0], layout="nt"), True, "gelu", True)
    for problem in (turned, full) if name in FUSING else (turned,):
        compiled = compile_plan(plan_by(name, problem, H100))
        assert compiled.dynamic_shared_bytes <= H100.shared_bytes
        assert compiled.uses("ex2") == (problem is full)
        assert (".tf32" in compiled.ptx) == ("tf32" in ROUTES[name].precisions)


@pytest.mark.parametrize("name", [*STAGES, *(f"transpose-{name}" for name in TRANSPOSES)])
@exhaustive
def test_every_triton_stage_compiles_unless_it_needs_another_gluon(name):
    twin = (STAGES.get(name) or TRANSPOSES[name.partition("-")[2]]).triton
    require_its_gluon(twin)
    dtype = twin.dtypes[0]
    problem = (
        Problem.dense(4096, 4096, 4096, dtype)
        if name in STAGES
        else Problem.transposition(4096, 4096, dtype)
    )
    assert compile_for(twin, problem, H100).cubin


@pytest.mark.parametrize(
    "name", quick_among([name for name in ROUTES if name.startswith("triton")], "triton.split_k")
)
def test_a_users_compile_hook_can_be_told_of_every_triton_kernel(name, monkeypatch):
    kernel, told = ROUTES[name].kernel, []
    require_its_gluon(kernel)
    plan = kernel.plan(Problem.dense(4096, 4096, 4096, kernel.dtypes[0]), H100)
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda fn, **_: told.append(fn))
    for call in plan.calls():
        call.function.device_caches.clear()
    compile_plan(plan)
    assert {call.function.__name__ for call in plan.calls()} == {fn.name for fn in told}


def test_another_release_of_triton_gets_no_gluon(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.60.0")
    plan = select("triton", (4096, 4096, 4096), torch.float32, H100)
    assert (plan.kernel.name, [x.original.name for x in plan.copies]) == ("pipelined", ["b"])
    assert select("triton", (4096, 4096, 4096), torch.float32, H100, "split") == plan
    assert "split_k" in select("triton", (4096, 4096, 4096), torch.float16, H100).kernel.name


def test_the_package_imports_without_gluon():
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_GLUON], cwd=ROOT, text=True)
    for stages in map(str.split, output.splitlines()):
        assert "pipelined" in stages
        assert "warp_tiled" not in stages

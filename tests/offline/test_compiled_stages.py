"""Every twin compiles wherever it claims to run, and its code proves its name."""

import itertools

import pytest
import torch

import gemm_suite
from gemm_suite.cuda.errors import CompileError
from gemm_suite.cuda.sources import CUDA_SRC
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.common.problem import Problem
from tests.offline.compiling import DEVICES, H100, compile_for

BACKENDS = ("cuda", "triton")


def cube(dtype, out_dtype=None, b_transposed=False):
    return Problem(4096, 4096, 4096, dtype, out_dtype or dtype, b_transposed)


def claims():
    """Every form of the operands on the H100, and the plainest on the other GPUs."""
    for (name, stage), backend, device in itertools.product(STAGES.items(), BACKENDS, DEVICES):
        gemm = getattr(stage, backend)
        layouts = (False, True) if gemm.needs.takes_transposed_b else (False,)
        problems = [
            cube(dtype, out_dtype, b_transposed)
            for dtype in gemm.dtypes
            for out_dtype in dict.fromkeys([dtype, torch.float32])
            for b_transposed in layouts
        ]
        for problem in problems if device == H100 else problems[:1]:
            if not gemm.why_not_on(problem, device):
                types = f"{problem.dtype}-{problem.out_dtype}".replace("torch.", "")
                layout = "nt" if problem.b_transposed else "nn"
                label = f"{name}-{backend}-{device.arch}-{types}-{layout}"
                yield pytest.param(stage, backend, problem, device, id=label)


@pytest.mark.parametrize(("stage", "backend", "problem", "device"), list(claims()))
def test_compiles_fits_and_has_the_instructions_of_its_entry(stage, backend, problem, device):
    compiled = compile_for(getattr(stage, backend), problem, device)
    claim = getattr(stage, f"{backend}_ptx")
    assert [name for name in claim.has if not compiled.uses(name)] == []
    assert [name for name in claim.lacks if compiled.uses(name)] == []
    assert compiled.shared_bytes <= device.shared_bytes
    if device == H100:
        assert compiled.stack_bytes() == 0, "registers spill"


@pytest.mark.parametrize("name", [n for n, stage in STAGES.items() if stage.cuda.needs.hopper_only])
def test_ptxas_neither_serializes_wgmma_nor_ignores_setmaxnreg(name):
    log = STAGES[name].cuda.compile(cube(torch.bfloat16), H100).log
    assert "registers" in log, "the log must be ptxas's"
    assert "Performance Loss" not in log
    assert "ignored" not in log


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_twin_is_an_alias_of_another(backend):
    twins = [k.candidates[0] for k in gemm_suite.kernels() if k.backend == backend][:-1]
    listings = [compile_for(gemm, cube(gemm.dtypes[0]), H100).dump("--dump-sass") for gemm in twins]
    bodies = {listing.partition(".headerflags")[2] for listing in listings}
    assert len(bodies) == len(twins)


@pytest.mark.parametrize("backend", BACKENDS)
def test_depth_sets_the_size_of_the_ring(backend):
    gemm, problem = getattr(STAGES["multistage"], backend), cube(torch.float16)
    sizes = [compile_for(gemm.configured(stages=n), problem, H100).shared_bytes for n in (2, 3, 4)]
    assert sizes == [n * (128 + 256) * 64 * 2 for n in (2, 3, 4)]


def test_impossible_configs_are_refused_with_the_rule():
    gemm, problem = STAGES["multistage"].cuda, cube(torch.float16)
    assert "shared memory for 5 stages" in gemm.configured(stages=5).why_not_on(problem, H100)
    with pytest.raises(CompileError, match="the warps must divide the tile"):
        gemm.configured(warps=6).compile(problem, H100)
    with pytest.raises(ValueError, match="stages must be a positive integer"):
        gemm.configured(stages=0).compile(problem, H100)


def test_each_stage_is_one_cuda_file_one_triton_file_and_one_entry():
    stems = [stage.cuda.stem for stage in STAGES.values()]
    assert sorted(path.stem for path in CUDA_SRC.glob("gemm/*.cu")) == stems
    assert sorted(p.stem for p in CUDA_SRC.parent.glob("triton_kernels/gemm/s*.py")) == stems
    assert all(stage.cuda.needs == stage.triton.needs for stage in STAGES.values())

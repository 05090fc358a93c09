"""Every twin compiles wherever it claims to run, and its code proves its name."""

import dataclasses
import itertools
import re

import pytest
import torch

import gemm_suite
from gemm_suite.analysis.inspection.architectures import DEVICES, H100
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.cuda.arguments import TensorMap
from gemm_suite.cuda.errors import CompileError
from gemm_suite.cuda.sources import CUDA_SRC
from gemm_suite.registry.problems import example_of
from gemm_suite.registry.stages import BEYOND, FUSED, GEMM_STAGES, STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.plan.needs import in_any_layout
from gemm_suite.triton_kernels.core.problem import Problem
from gemm_suite.triton_kernels.include.tma import Descriptor
from gemm_suite.triton_kernels.packed_launch import leaves_of
from tests.marks import exhaustive, quick_among, quick_if
from tests.routes import EVERY_ROUTE, compile_for, fused, is_one_of_our_kernels, plainest, why_not

BACKENDS = ("cuda", "triton")
QUICK = (
    "shared_tiling",
    "mma_sync",
    "multistage",
    "warp_specialized",
    "split_k",
    "dependent_launch",
)


def cube(dtype, out_dtype=None, b_transposed=False, side=4096):
    return Problem.dense(side, side, side, dtype, out_dtype, "nt" if b_transposed else "nn")


def transposition(dtype):
    return Problem.transposition(4096, 4096, dtype)


def claims():
    """Every form of the operands on the H100, and the plainest on the other GPUs."""
    for (name, stage), backend, device in itertools.product(STAGES.items(), BACKENDS, DEVICES):
        gemm = getattr(stage, backend)
        layouts = (False, True) if gemm.needs.takes_transposed_b else (False,)
        problems = [
            cube(dtype, out_dtype, b_transposed)
            for dtype in reversed(gemm.dtypes)  # fp16 first, because Turing has no bf16
            for out_dtype in dict.fromkeys([dtype, torch.float32])
            for b_transposed in layouts
        ]
        for problem in problems if device == H100 else problems[:1]:
            if not why_not(gemm, problem, device):
                types = f"{problem.a.dtype}-{problem.c.dtype}".replace("torch.", "")
                layout = "nt" if problem.b.transposed else "nn"
                label = f"{name}-{backend}-{device.arch}-{types}-{layout}"
                is_quick = name in QUICK and device == H100 and problem == problems[0]
                yield quick_if(is_quick, stage, backend, problem, device, id=label)


@pytest.mark.parametrize(("stage", "backend", "problem", "device"), list(claims()))
def test_compiles_fits_and_has_the_instructions_of_its_entry(stage, backend, problem, device):
    compiled = compile_for(getattr(stage, backend), problem, device)
    parks_a_register = (
        (stage, backend, device) == (STAGES["swizzled_order"], "cuda", H100)
        and not problem.b.transposed
        and problem.c.dtype == problem.a.dtype
    )
    assert_as_claimed(compiled, stage, backend, device, stack_bytes=8 * parks_a_register)
    if parks_a_register:  # from before the main loop until after it
        top = int(re.search(r"HMMA.*?BRA 0x(\w+)", compiled.sass, re.DOTALL)[1], 16)
        loop = compiled.sass.partition(f"/*{top:04x}*/")[2].partition(f"BRA {top:#x}")[0]
        assert loop.count("HMMA") == 128  # a whole step
        assert not re.search(r"\b(STL|LDL)\b", loop)


@pytest.mark.parametrize("device", quick_among(DEVICES, H100), ids=lambda device: device.arch)
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", quick_among(TRANSPOSES, "vectorized"))
def test_a_transpose_does_too(name, backend, device):
    stage = TRANSPOSES[name]
    for dtype in (torch.float16, torch.float32):
        compiled = compile_for(getattr(stage, backend), transposition(dtype), device)
        assert_as_claimed(compiled, stage, backend, device)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", FUSED)
def test_a_fusing_stage_does_too(name, backend):
    problem = fused(cube(torch.bfloat16, b_transposed=True), True, "gelu_tanh")
    compiled = compile_for(getattr(FUSED[name], backend), problem, H100)
    assert_as_claimed(compiled, FUSED[name], backend, H100)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", quick_among(BEYOND, "promoted_sums"))
def test_a_stage_for_fp8_or_batches_does_too(name, backend):
    kernel = getattr(BEYOND[name], backend)
    assert kernel.needs == BEYOND[name].cuda.needs
    problem = example_of(kernel.needs.kinds[0], (4096, 4096, 4096), kernel.dtypes[0])
    assert_as_claimed(compile_for(kernel, problem, H100), BEYOND[name], backend, H100)


def assert_as_claimed(compiled, stage, backend, device, stack_bytes=0):
    claim = getattr(stage, f"{backend}_ptx") or stage.cuda_ptx
    assert [name for name in claim.has if not compiled.uses(name)] == []
    assert [name for name in claim.lacks if compiled.uses(name)] == []
    assert compiled.dynamic_shared_bytes <= device.shared_bytes
    if device == H100:
        stacks = [kernel["STACK"] for kernel in compiled.resources.values()]
        assert max(stacks) <= stack_bytes, "registers spill"


@pytest.mark.parametrize(
    "name", quick_among([n for n, stage in STAGES.items() if stage.cuda.needs.hopper_only], *QUICK)
)
def test_ptxas_neither_serializes_wgmma_nor_ignores_setmaxnreg(name):
    gemm = STAGES[name].cuda
    log = gemm.plan(cube(gemm.dtypes[0]), H100).calls()[0].compile().log
    assert "registers" in log, "the log must be ptxas's"
    assert "Performance Loss" not in log
    assert "ignored" not in log


@pytest.mark.parametrize("backend", BACKENDS)
@exhaustive
def test_no_twin_is_an_alias_of_another(backend):
    rows = (k for k in gemm_suite.kernels() if k.op in ("matmul", "transpose"))
    twins = [k for k in rows if k.backend == backend and is_one_of_our_kernels(k)]

    def compiled(kernel):
        (form,) = kernel.candidates
        if kernel.op == "transpose":
            return compile_plan(form.plan(transposition(torch.float32), H100))
        # At 4096 the tallest tile already fills its waves, so there is nothing to fit.
        side = 3072 if kernel.stage == "fitted_tiles" else 4096
        return compile_plan(form.plan(cube(form.kernel.dtypes[0], side=side), H100))

    bodies = {compiled(k).sass.partition(".headerflags")[2] for k in twins}
    assert len(bodies) == len(twins)


@pytest.mark.parametrize("backend", BACKENDS)
@exhaustive
def test_depth_sets_the_size_of_the_ring(backend):
    gemm, problem = getattr(STAGES["multistage"], backend), cube(torch.float16)
    rings = [compile_for(gemm, problem, H100, stages=n) for n in (2, 3, 4)]
    sizes = [ring.dynamic_shared_bytes for ring in rings]
    assert sizes == [n * (128 + 256) * 64 * 2 for n in (2, 3, 4)]


def test_impossible_configs_are_refused_with_the_rule():
    gemm, problem = STAGES["multistage"].cuda, cube(torch.float16)
    assert "shared memory for 5 stages" in why_not(gemm, problem, H100, stages=5)
    with pytest.raises(CompileError, match="the warps must divide the tile"):
        compile_for(gemm, problem, H100, warps=6)
    with pytest.raises(CompileError, match="the thread tiles must divide the warp tile"):
        compile_for(STAGES["warp_tiled"].cuda, cube(torch.float32), H100, bm=96)
    with pytest.raises(ValueError, match="stages must be a positive integer"):
        compile_for(gemm, problem, H100, stages=0)


@pytest.mark.parametrize(
    ("name", "backend", "instruction", "device"),
    [
        pytest.param(name, backend, instruction, device, id=f"{name}-{backend}-{device.arch}")
        for name, backend, instruction in [
            ("warp_tiled", "triton", "st.shared*v4"),
            ("pipelined", "cuda", "cp.async.cg"),
            ("pipelined", "triton", "cp.async.cg"),
        ]
        for device in DEVICES
        if not why_not(getattr(STAGES[name], backend), cube(torch.float32), device)
    ],
)
@exhaustive
def test_a_row_major_b_reaches_shared_memory_in_vectors(name, backend, instruction, device):
    """An entry claims only what holds in every layout, and a transposed B is moved in floats."""
    gemm, problem = getattr(STAGES[name], backend), cube(torch.float32)
    assert compile_for(gemm, problem, device).uses(instruction)


@exhaustive
def test_the_switches_of_the_last_fp32_stage_switch():
    gemm, problem = STAGES["pipelined"].cuda, cube(torch.float32)
    block_wide = compile_for(gemm, problem, H100, partial_barriers=False)
    assert block_wide.uses("bar.sync 0")
    assert not block_wide.uses("bar.sync %r")
    thread_counts = re.findall(r"bar\.sync %r\d+, (\d+)", compile_for(gemm, problem, H100).ptx)
    assert set(thread_counts) == {"128", "64"}  # half and a quarter of 256


@pytest.mark.parametrize(("folder", "stages"), [("gemm", GEMM_STAGES), ("transpose", TRANSPOSES)])
def test_each_stage_is_one_cuda_file_one_triton_file_and_one_entry(folder, stages):
    stems = [stage.cuda.source.stem for stage in stages.values()]
    assert sorted(path.stem for path in CUDA_SRC.glob(f"{folder}/*.cu")) == stems
    twins = CUDA_SRC.parent.glob(f"triton_kernels/{folder}/[st]*.py")
    assert sorted(path.stem for path in twins) == stems


@pytest.mark.parametrize("name", STAGES)
def test_twins_ask_the_same_of_their_operands_and_gpu(name):
    cuda, triton = STAGES[name].cuda.needs, STAGES[name].triton.needs
    if name in ("mma_sync", "swizzled_shared", "double_buffered"):  # Gluon's start at sm_80
        cuda = dataclasses.replace(cuda, min_capability=80)
    if name in ("warp_tiled", "pipelined"):  # `matmul` needs every layout from one of the two
        cuda, triton = in_any_layout(cuda), in_any_layout(triton)
    assert triton == cuda


def test_only_hopper_gets_tensor_maps():
    """Some drivers encode those of small tensors wrongly on Blackwell (Triton's PR 9235)."""
    twins = (getattr(stage, backend) for stage in GEMM_STAGES.values() for backend in BACKENDS)
    kernels = [*twins, *(route.kernel for route in EVERY_ROUTE.values())]
    with_maps = set()
    for kernel, device in itertools.product(kernels, DEVICES):
        if not why_not(kernel, problem := plainest(kernel, kernel.dtypes[0]), device):
            arguments = leaves_of(tuple(x.arguments) for x in kernel.plan(problem, device).calls())
            if any(isinstance(x, TensorMap | Descriptor) for x in arguments):
                with_maps.add(device)
    assert with_maps == {H100}

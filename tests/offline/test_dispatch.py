"""What the public functions pick on each GPU, and that it compiles there."""

import dataclasses
import re

import pytest
import torch
import triton

from gemm_suite.analysis.inspection.architectures import DEVICES, H100
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.registry.problems import batched, grouped, scaled
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.functions.gradients import gradient_of
from gemm_suite.triton_kernels.core.functions.grouped_matmul import product_over_groups
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.problem import Epilogue, Operand, Problem, Quantization
from tests.marks import exhaustive, quick_among
from tests.routes import FUSING, ROUTES, compile_for, fused, gated, plan_by

TURING, AMPERE, _, ADA = DEVICES[:4]


def select(backend, shape, dtype, device, precision="ieee", bias=False, layout="nt"):
    problem = fused(Problem.dense(*shape, dtype, layout=layout), bias)
    return APIS[backend].library.select(problem, device, precision)


@pytest.mark.parametrize("backend", APIS)
@pytest.mark.parametrize(
    ("shape", "device", "stage", "tile"),
    [
        ((4096, 4096, 4096), H100, "fitted_tiles", "bm=256 bn=128"),
        ((6907, 624, 6016), H100, "fitted_tiles", "bm=272 bn=128"),
        ((4096, 50257, 768), H100, "fitted_tiles", "defers_stores"),
        ((16, 1024, 16384), H100, "split_k", "bm=16"),
        ((256, 256, 65536), H100, "split_k", "splits="),
        ((1, 4096, 4096), ADA, "fitted_mma", "swapped"),
        ((256, 256, 65536), ADA, "_mma", "splits="),
    ],
)
def test_the_choice_follows_the_shape_and_the_gpu(backend, shape, device, stage, tile):
    plan = select(backend, shape, torch.float16, device)
    assert plan.kernel.name.endswith(stage)
    assert tile in str(plan.config)


@pytest.mark.parametrize("dtype", [torch.half, torch.float32], ids=str)
@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.arch)
@pytest.mark.parametrize("backend", APIS)
def test_every_gpu_fits_its_tiles_to_the_shape(backend, device, dtype):
    one_row, cube, deep = (
        select(backend, shape, dtype, device).config
        for shape in ((1, 4096, 4096), (4096, 4096, 4096), (64, 64, 65536))
    )
    assert one_row.bm <= 16
    assert cube.bm * cube.bn >= 64 * 64
    assert cube.splits == 1 < deep.splits


@pytest.mark.parametrize(
    ("capability", "kernel"), [(80, "multistage_mma"), (100, "fitted_mma"), (120, "multistage_mma")]
)
def test_triton_takes_gluons_mma_sync_only_where_nothing_is_faster(capability, kernel):
    (device,) = (x for x in DEVICES if x.capability == capability)
    assert select("triton", (4096, 4096, 4096), torch.half, device).kernel.name == kernel


@pytest.mark.parametrize("layout", quick_among(["nt", "nn"], "nt"))
@pytest.mark.parametrize("shape", [(4096, 4096, 4104), (4095, 4097, 4093)], ids=str)
def test_off_hopper_triton_copies_vectors_whatever_the_length_of_a_row(shape, layout):
    plan = select("triton", shape, torch.half, ADA, layout=layout)
    sass = compile_plan(plan).sass
    loop = sass[sass.index("LDGSTS") : sass.rindex("LDGSTS")]
    loads = re.findall(r"(LDG(?:STS)?)\S*\.(\w+) ", loop)
    assert set(loads) == {("LDGSTS", "128")}


@exhaustive
@pytest.mark.parametrize("backend", APIS)
def test_turings_fp16_kernels_spill_nothing_to_speak_of(backend):
    problems = [Problem.dense(m, 4096, 4096, torch.half, layout="nt") for m in (1, 128, 4096)]
    plans = [APIS[backend].library.select(x, TURING) for x in (*problems, LARGE["a batch"])]
    for plan in (*plans, getattr(STAGES["wmma"], backend).plan(problems[-1], TURING)):
        compiled = compile_plan(plan)
        assert compiled.resources[compiled.name]["STACK"] <= 128, plan.kernel.name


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
        plan = select(backend, (4096, 4096, 4096), dtype, device, precision, bias=True)
        assert compile_plan(plan).dynamic_shared_bytes <= device.shared_bytes
    transposition = Problem.transposition(4096, 4096, torch.float16)
    assert compile_for(APIS[backend].library.transpose, transposition, device).cubin


@pytest.mark.parametrize("name", quick_among(ROUTES, "cuda.fitted_tiles", "triton.fitted_tiles"))
def test_every_route_compiles_in_its_most_demanding_forms(name):
    kernel = ROUTES[name].kernel
    turned = Problem.dense(4096, 4096, 4096, kernel.dtypes[0], torch.float32, "tn")
    full = fused(Problem.dense(4096, 4096, 4096, kernel.dtypes[0], layout="nt"), True, "gelu", True)
    for problem in (turned, full) if name in FUSING else (turned,):
        compiled = compile_plan(plan_by(name, problem, H100))
        assert compiled.dynamic_shared_bytes <= H100.shared_bytes
        assert compiled.uses("ex2") == (problem is full)
        assert (".tf32" in compiled.ptx) == ("tf32" in ROUTES[name].precisions)


@pytest.mark.parametrize("form", quick_among(["gated", "residual", "tf32"], "gated"))
@pytest.mark.parametrize("backend", APIS)
def test_the_large_fused_and_tf32_kernels_keep_wgmma_in_flight_and_spill_nothing(backend, form):
    cube = Problem.dense(
        4096, 4096, 4096, torch.float32 if form == "tf32" else torch.half, layout="nt"
    )
    problem = {"gated": gated(cube), "residual": fused(cube, residual=True), "tf32": cube}[form]
    compiled = compile_plan(APIS[backend].library.select(problem, H100, "tf32"))
    assert re.search(r"DEPBAR\.LE gsb0, 0x[12]", compiled.sass)
    assert compiled.resources["gemm_fitted_tiles"]["STACK"] == 0
    assert compiled.uses("wgmma*tf32") == (form == "tf32")
    assert not compiled.uses("ld.global")  # the residual comes by the TMA


@exhaustive
@pytest.mark.parametrize("backend", APIS)
def test_a_row_major_tf32_b_is_not_copied_and_a_steps_wgmmas_go_together(backend):
    plan = select(backend, (4096, 4096, 4096), torch.float32, H100, "tf32", layout="nn")
    assert not plan.copies
    assert compile_plan(plan).sass.count("WARPGROUP.ARRIVE") == 2  # two copies of a step


@pytest.mark.parametrize("device", quick_among(DEVICES, H100), ids=lambda device: device.arch)
@pytest.mark.parametrize("backend", APIS)
def test_an_epilogues_gradient_compiles_for_each_gpu(backend, device):
    library, grad = APIS[backend].library, Operand.dense("grad", torch.half, 4096, 1001)
    epilogue = Epilogue(None, "gelu", grad.named("preactivation"), grad.named("up"))
    plan = library.plan(library.epilogue_gradient, gradient_of(epilogue, grad, torch.half), device)
    assert len(plan.calls()) == 2
    assert compile_plan(plan).uses("ex2")


@pytest.mark.parametrize(
    "name", quick_among([name for name in ROUTES if name.startswith("triton")], "triton.split_k")
)
def test_a_users_compile_hook_can_be_told_of_every_triton_kernel(name, monkeypatch):
    kernel, told = ROUTES[name].kernel, []
    plan = plan_by(name, Problem.dense(4096, 4096, 4096, kernel.dtypes[0]), H100)
    monkeypatch.setattr(triton.knobs.runtime, "jit_cache_hook", lambda fn, **_: told.append(fn))
    for call in plan.calls():
        call.function.device_caches.clear()
    compile_plan(plan)
    assert {call.function.__name__ for call in plan.calls()} == {fn.name for fn in told}


@pytest.mark.parametrize(
    ("shape", "stage"),
    [
        ((1024, 1024, 1024), "fitted_tiles"),
        ((64, 4096, 14336), "cluster_split_k"),
        ((256, 256, 65536), "split_k"),
    ],
    ids=str,
)
def test_cudas_consumers_keep_wgmma_in_flight(shape, stage):
    problem = Problem.dense(*shape, torch.bfloat16, layout="nt")
    compiled = compile_plan(plan_by(f"cuda.{stage}", problem, H100))
    assert compiled.name == f"gemm_{stage}"
    assert "DEPBAR.LE gsb0, 0x1" in compiled.sass
    assert compiled.resources[compiled.name]["STACK"] == 0


@pytest.mark.parametrize(
    "shape",
    quick_among([(3072,) * 3, (4096,) * 3, (1024,) * 3, (16, 6144, 4096)], (3072,) * 3),
    ids=str,
)
def test_tritons_consumers_keep_wgmma_in_flight(shape):
    """ptxas serializes wgmma without an error, and then no wait leaves one in flight."""
    compiled = compile_plan(select("triton", shape, torch.bfloat16, H100))
    assert re.search(r"DEPBAR\.LE gsb0, 0x[12]", compiled.sass)
    assert compiled.resources["gemm_fitted_tiles"]["STACK"] == 0


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


def with_a_bias(problem):
    bias = Operand.dense("bias", torch.float32, 1, problem.n)
    return dataclasses.replace(problem, epilogue=dataclasses.replace(problem.epilogue, bias=bias))


LARGE = {
    "fast": scaled((4096,) * 3, "row", True),
    "block-wise": scaled((4096,) * 3, "block", False),
    "a batch": batched((8, 2048, 2048, 2048), torch.half),
    "groups": grouped((8, 16384, 4096, 4096), torch.half),
    "over groups": product_over_groups(
        meta(16384, 2048), meta(16384, 1408), meta(8, dtype=torch.int32)
    ),
}
# Triton makes a constant of each 1, also within a tuple.
WITH_ONES = {
    "block-wise": with_a_bias(scaled((1, 1, 1), "block", False)),
    "row-wise": with_a_bias(scaled((200, 1, 300), "row", False)),
    "a batch": product_of(meta(2, 1, 1, 8), meta(3, 8, 1), None),
    "one group": grouped((1, 1, 1, 1), torch.half),
    "over one group": product_over_groups(meta(1, 1), meta(1, 1), meta(1, dtype=torch.int32)),
}


@pytest.mark.parametrize("name", quick_among(LARGE, "block-wise"))
@pytest.mark.parametrize("backend", APIS)
def test_large_fp8_and_batched_kernels_start_a_steps_wgmmas_together(backend, name):
    compiled = compile_plan(APIS[backend].library.select(LARGE[name], H100))
    wgmmas = sum(count for opcode, count in compiled.opcodes.items() if "GMMA" in opcode)
    assert wgmmas == 4 * compiled.opcodes["WARPGROUP.ARRIVE"] > 0
    assert compiled.resources[compiled.name]["STACK"] == 0
    assert compiled.dynamic_shared_bytes <= H100.shared_bytes


@exhaustive
@pytest.mark.parametrize("device", [ADA, H100, DEVICES[-1]], ids=lambda device: device.arch)
@pytest.mark.parametrize("name", WITH_ONES)
@pytest.mark.parametrize("backend", APIS)
def test_fp8_and_batches_compile_for_sizes_of_one(backend, name, device):
    compiled = compile_plan(APIS[backend].library.select(WITH_ONES[name], device))
    assert compiled.uses("wgmma") == (device == H100)
    assert compiled.dynamic_shared_bytes <= device.shared_bytes


@pytest.mark.parametrize("backend", APIS)
def test_fp8_needs_sm_89(backend):
    library = APIS[backend].library
    quantization = Quantization.of(
        Operand.dense("x", torch.half, 256, 256), (1, 128), torch.float8_e5m2
    )
    with pytest.raises(ValueError, match="needs sm_89 or later, and this GPU is sm_80"):
        library.select(LARGE["fast"], AMPERE)
    with pytest.raises(ValueError, match="needs sm_89 or later, and this GPU is sm_80"):
        library.plan(library.quantize, quantization, AMPERE)
    assert compile_plan(library.select(LARGE["block-wise"], ADA)).uses("mma.sync*e4m3")
    assert compile_plan(library.plan(library.quantize, quantization, ADA)).uses("cvt*e5m2x2")

"""The lessons stand apart from the library, and new operations fit into the core."""

import dataclasses
import re

import pytest
import torch

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.cuda.sources import Source
from gemm_suite.registry.public import APIS, MODELLED
from gemm_suite.registry.stages import FUSED, STAGES, TRANSPOSES
from gemm_suite.triton_kernels.core.plan import Config
from gemm_suite.triton_kernels.core.problem import Operand, Problem
from gemm_suite.triton_kernels.core.select.model import CostModel
from tests.files import ROOT
from tests.routes import FUSING, GATED, ROUTES, fused, gated, plainest, why_not

TAUGHT_IN = {
    "setmaxnreg|warp_specialize\\(": "warp_specialized",
    "tma_multicast|arrive_in_block|CLUSTER": "multicast",
    "SPLITS|partial_sums": "split_k",
    "Swapped|SWAPPED|store_transposed|chunks_of": "swapped_operands",
    "HELD": "deferred_epilogue",
    "await_earlier_kernels": "dependent_launch",
    "load_from_block": "cluster_split_k",
}
LIBRARY_ONLY = "bias|activat|corner_inside|CostModel|evict_first|ALIGNED_OUTPUT|DEFERS_STORES"


def files_of(kernel):
    """A lesson and all that it includes, but for the wrappers of instructions, by name."""
    if kernel.source.suffix == ".cu":
        source = Source.read(kernel.source)
        return {
            name: text
            for name, text in {source.name: source.text, **source.headers}.items()
            if not name.startswith("ptx/")
        }
    files, pending = {}, [kernel.source]
    while pending:
        path = pending.pop()
        files[path.name] = text = path.read_text("utf-8")
        for dots, module in re.findall(
            r"^from (\.+)((?!core|runtime)[\w.]+) import", text, re.MULTILINE
        ):
            imported = path.parents[len(dots) - 1] / f"{module.replace('.', '/')}.py"
            pending += [imported] if imported.exists() and imported.name not in files else []
    return files


@pytest.mark.parametrize("backend", APIS)
@pytest.mark.parametrize("name", STAGES)
def test_a_lesson_holds_nothing_of_a_later_one_or_of_the_library(name, backend):
    kernel, order = getattr(STAGES[name], backend), list(STAGES)
    files = files_of(kernel)
    assert len(files) > 1
    numbers = [number for file in files for number in re.findall(r"\bs(\d\d)_", file)]
    assert max(numbers) == kernel.source.name[1:3]
    later = [words for words, stage in TAUGHT_IN.items() if order.index(stage) > order.index(name)]
    for file, text in files.items():
        assert not re.findall("|".join([LIBRARY_ONLY, *later]), text), file


@pytest.mark.parametrize("part", ["bias", "activation", "preactivation", "up", "residual"])
def test_a_kernel_refuses_an_epilogue_that_it_does_not_apply(part):
    twins = [getattr(stage, backend) for stage in STAGES.values() for backend in APIS]
    for kernel in (*twins, *(route.kernel for route in ROUTES.values())):
        problem = plainest(kernel, kernel.dtypes[0])
        problem = fused(
            problem,
            part == "bias",
            "relu" if part == "activation" else None,
            *(part == name for name in ("preactivation", "up", "residual")),
        )
        applies_it = any(kernel is ROUTES[name].kernel for name in FUSING)
        assert why_not(kernel, problem, H100) == (None if applies_it else f"fuses no {part}")
        assert why_not(kernel, gated(problem), H100) == "fuses no gate"


@pytest.mark.parametrize("backend", APIS)
def test_the_fusing_lesson_takes_only_its_own_epilogue(backend):
    kernel, problem = getattr(FUSED["fused_epilogue"], backend), Problem.dense(8, 8, 8, torch.half)
    assert why_not(kernel, fused(problem, True, "gelu_tanh"), H100) is None
    for other in (problem, fused(problem, True, "relu"), fused(problem, False, "gelu_tanh")):
        assert "needs an epilogue of bias and activation" in why_not(kernel, other, H100)


@pytest.mark.parametrize("name", ROUTES | GATED)
def test_no_route_is_skipped_by_the_gpu_tests_on_hopper(name):
    kernel = (ROUTES | GATED)[name].kernel
    assert why_not(kernel, plainest(kernel, kernel.dtypes[0]), H100) is None


def test_an_activation_is_named_in_one_library_file_of_each_language():
    sources = [
        path
        for folder in ("cuda_src", "triton_kernels", "gemm_suite")
        for path in (ROOT / folder).rglob("*.*")
        if path.suffix in (".py", ".cu", ".cuh")
    ]
    naming = {
        path.resolve().relative_to(ROOT).as_posix()
        for path in sources
        if "silu" in path.read_text("utf-8").lower()
    }
    assert naming == {
        "cuda_src/library/activations.cuh",
        "triton_kernels/library/activations.py",
        "triton_kernels/core/checks/arguments.py",  # for type checkers
        # A new activation needs none of these: they default to SiLU, recognize it, or time it.
        "triton_kernels/core/functions/gated_linear.py",
        "triton_kernels/core/functions/feed_forward.py",
        "gemm_suite/measuring/check.py",
        "gemm_suite/measuring/models/llama.py",
        "gemm_suite/references/unfused.py",
        "gemm_suite/registry/fused.py",
    }


@pytest.mark.parametrize("backend", APIS)
def test_a_plan_holds_its_config_and_nothing_asks_for_it_again(backend, monkeypatch):
    problem = Problem.dense(4095, 4097, 4093, torch.half, layout="nt")
    expected = APIS[backend].library.select(problem, H100)
    monkeypatch.setattr(CostModel, "__call__", lambda *_: pytest.fail("asked again"))
    plan = APIS[backend].library.select(problem, H100)
    monkeypatch.setattr(CostModel, "best", lambda *_: pytest.fail("searched again"))
    assert plan == expected
    assert len(plan.calls()) == 3  # two pads and the product


def test_fixing_a_field_changes_one_plan_and_not_the_kernel():
    kernel, problem = MODELLED["cuda.fitted_tiles"], Problem.dense(4096, 4096, 4096, torch.half)
    chosen = kernel.plan(problem, H100).config
    assert kernel.plan(problem, H100, stages=3).config == dataclasses.replace(chosen, stages=3)
    assert APIS["cuda"].library.select(problem, H100).config == chosen


def batched(problem, batch):
    return problem.with_operands([x.stacked([(batch, 1)]) for x in problem.operands])


def test_batches_and_mixed_types_are_refused_by_kernels_that_lack_them():
    kernel, problem = MODELLED["cuda.fitted_tiles"], Problem.dense(256, 256, 256, torch.half)
    assert "got a batch" in why_not(kernel, batched(problem, 3), H100)
    mixed = Problem((problem.a, Operand.dense("b", torch.bfloat16, 256, 256)), problem.c)
    assert "got bf16 and fp16" in why_not(kernel, mixed, H100)
    transposition = batched(Problem.transposition(8, 8, torch.half), 3)
    assert "got a batch" in why_not(TRANSPOSES["naive"].cuda, transposition, H100)


def test_the_cost_model_counts_batches_and_bytes():
    model, config = (
        MODELLED["cuda.fitted_tiles"].choose_config,
        Config(256, 128, 64, 8, 4, swapped=True),
    )
    halves = Problem.dense(4096, 4096, 4096, torch.half)
    one, four = (model.work(x, config, H100) for x in (halves, batched(halves, 4)))
    assert (four.waves, four.read_us, four.write_us) == (16, 4 * one.read_us, 4 * one.write_us)

    fp8 = Problem.dense(4096, 4096, 8192, torch.float8_e4m3fn, torch.half)
    assert model.work(fp8, dataclasses.replace(config, bk=128), H100) == one
    assert model(fp8, H100).bk == 2 * model(halves, H100).bk

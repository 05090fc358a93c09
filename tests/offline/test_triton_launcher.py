"""What the installed Triton's launcher asks of the driver. No kernel runs."""

import functools
import gc
import zlib

import pytest
import torch
import triton

from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.registry.problems import example_of
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels import linear, matmul
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.library.fitted_calls import FITTED_TILES
from gemm_suite.triton_kernels.library.fitted_tiles import gemm_fitted_tiles
from tests.marks import exhaustive, quick_among
from tests.offline import stand_in_driver
from tests.offline.stand_in_driver import Launched, passed_by, take_launches, unload_count
from tests.routes import FUSING, GATED, ROUTES, fused, gated, plan_by
from tests.tiles import tile

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def with_driver(tmp_path_factory):
    with stand_in_driver.process(tmp_path_factory.mktemp("driver")) as call:
        yield call


def operands(dtype=torch.bfloat16):
    return {name: torch.empty(1024, 1024, dtype=dtype) for name in ("a", "b", "out")}


def expected(call, tensors):
    cluster, pdl = call.options["num_ctas"], call.options["launch_pdl"]
    is_b_first = call.function is gemm_fitted_tiles and not call.options["C"].SWAPPED
    first = tensors["b" if is_b_first else "a"]
    return Launched(call.programs * cluster, cluster * call.cluster, pdl, first.data_ptr())


def in_clusters():
    plan = FITTED_TILES.plan(product_of(*operands().values()), H100, tile(128, 64, 4, (2, 1)))
    return plan, plan.calls()[0]


def launch_between_collections():
    plan, call = in_clusters()
    plan.launch(CPU)  # a form of call that is forgotten
    launch = plan.launch(CPU)
    for start in (launch.run, plan.run, launch.run):
        gc.collect()
        start(tensors := operands())
        assert take_launches() == [expected(call, tensors)._replace(cluster=2)]
    del launch, start
    gemm_fitted_tiles.device_caches.clear()
    gc.collect()
    assert unload_count() == 0, "a CUDA graph may still hold the kernel"


def test_a_kernel_in_clusters_survives_garbage_collection(with_driver):
    with_driver(launch_between_collections)


def launch_under_a_profiler():
    (plan, call), names, hooks = in_clusters(), [], triton.knobs.runtime
    launch = plan.launch(CPU)
    hooks.launch_enter_hook.add(hook := lambda about: names.append(about.get()["name"]))
    launch.run(tensors := operands())
    hooks.launch_enter_hook.remove(hook)
    assert (names, take_launches()) == (["gemm_fitted_tiles"], [expected(call, tensors)])


def test_a_profiler_sees_the_same_launch(with_driver):
    with_driver(launch_under_a_profiler)


def launch_route(name):
    dtype = ROUTES[name].kernel.dtypes[0]
    a, b, out = operands(dtype).values()
    plan = plan_by(name, product_of(a, b.T if "tf32" in name else b, out), H100)
    launch, calls = plan.launch(CPU), plan.calls()
    for tensors in (operands(dtype), operands(dtype)):
        launch.run(tensors)
        launched = take_launches()
        assert launched[0] == expected(calls[0], tensors)
        assert [x[:3] for x in launched] == [expected(call, tensors)[:3] for call in calls]


@pytest.mark.parametrize(
    "name", quick_among([name for name in ROUTES if name.startswith("triton")], "triton.split_k")
)
def test_a_route_launches_its_plan_on_the_tensors_of_each_call(with_driver, name):
    with_driver(launch_route, name)


def launch_both_ways(name):
    dtype = (ROUTES | GATED)[name].kernel.dtypes[0]
    x, weight, out = (
        torch.empty(shape, dtype=dtype) for shape in ((1000, 512), (520, 512), (1000, 520))
    )
    problem = product_of(x, weight.T, out)
    if name in GATED:
        problem = gated(problem, keeps=True)
    elif name in FUSING:
        problem = fused(problem, bias=True, residual=True)
    assert_packed_alike(plan_by(name, problem, H100))


def launch_kind_both_ways(kind):
    problem = example_of(kind, (1000, 520, 512), torch.half)
    assert_packed_alike(APIS["triton"].library.select(problem, H100))


def assert_packed_alike(plan):
    for call in plan.calls():
        header = call.compile().asm["ptx"].partition(".entry")[2].partition(")")[0]
        sizes = [
            128 if "[128]" in x else 4 if "32 " in x else 8 for x in header.split(".param")[1:]
        ]
        packed, passed = call.bind(), []
        assert packed.start.__name__ == "start_and_tell"
        for setters, start in (packed, call._bind_to_tritons_launcher()):
            for operand, set_address in setters:
                set_address(zlib.crc32(operand.encode()) << 8)
            passed.append(passed_by(functools.partial(start, 0), sizes))
        assert passed[0] == passed[1]


@pytest.mark.parametrize(
    "name",
    quick_among(
        [name for name in ROUTES | GATED if name.startswith("triton")], "triton.fitted_tiles"
    ),
)
def test_packed_arguments_are_those_that_tritons_launcher_passes(with_driver, name):
    with_driver(launch_both_ways, name)


@pytest.mark.parametrize("kind", quick_among(["groups", "a batch", "block-wise scales"], "groups"))
def test_so_are_those_for_batches_and_fp8(with_driver, kind):
    with_driver(launch_kind_both_ways, kind)


def launch_stage(name):
    twin = STAGES[name].triton
    tensors = operands(twin.dtypes[0])
    plan = twin.plan(product_of(*tensors.values()), H100)
    plan.run(tensors)
    assert [x[:3] for x in take_launches()] == [expected(x, tensors)[:3] for x in plan.calls()]


@pytest.mark.parametrize("name", quick_among(STAGES, "multicast"))
def test_a_stage_launches_its_plan(with_driver, name):
    with_driver(launch_stage, name)


def train():
    x, weight, bias = (torch.zeros(s, dtype=torch.half) for s in ((64, 128), (256, 128), (256,)))
    matmul(x, weight.T)
    linear(x.requires_grad_(), weight.requires_grad_(), bias, activation="gelu").sum().backward()
    return len(take_launches())


@exhaustive
def test_the_functions_reach_the_driver(with_driver):
    assert with_driver(train) >= 4  # two products forward, and two backward

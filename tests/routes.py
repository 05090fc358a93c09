"""The kernels behind the public functions, and ways to plan and run any kernel."""

import dataclasses

from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.registry.problems import example_of
from gemm_suite.registry.public import APIS
from gemm_suite.triton_kernels.core.checks.arguments import why_refused
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.plan import Kernel
from gemm_suite.triton_kernels.core.problem import (
    Epilogue,
    Operand,
    Problem,
    describe_device,
)

EVERY_ROUTE = {
    f"{backend}.{route.kernel.name}": route
    for backend, api in APIS.items()
    for route in api.library.routes
}
GATED = {name: route for name, route in EVERY_ROUTE.items() if route.kernel.needs.gated}
SCALED = {name: route for name, route in EVERY_ROUTE.items() if ".scaled_" in name}
BATCHING = {name: x for name, x in EVERY_ROUTE.items() if "a batch" in x.kernel.needs.kinds}
ROUTES = {
    name: route
    for name, route in EVERY_ROUTE.items()
    if name not in GATED | SCALED and not name.endswith("batched_tiles")
}
"""Those for one plain product."""
FUSING = [name for name, route in ROUTES.items() if route.kernel.needs.fuses]
"""Those that `linear` can pick."""


def is_one_of_our_kernels(row):
    return isinstance(row.candidates[0].kernel, Kernel)


def why_not(kernel, problem, device, **changes):
    return why_refused(lambda: kernel.plan(problem, device, **changes))


def compile_for(kernel, problem, device, **changes):
    return compile_plan(kernel.plan(problem, device, **changes))


def fused(problem, bias=False, activation=None, keeps=False, up=False, residual=False):
    epilogue = Epilogue(
        Operand.dense("bias", problem.a.dtype, 1, problem.n) if bias else None,
        activation,
        problem.c._replace(name="preactivation") if keeps else None,
        problem.c.named("up") if up else None,
        problem.c.named("residual") if residual else None,
    )
    return dataclasses.replace(problem, epilogue=epilogue)


def gated(problem, activation="silu", keeps=False):
    problem = fused(problem, False, activation, keeps, up=keeps)
    return dataclasses.replace(problem, inputs=(*problem.inputs, problem.b.named("up_weight")))


def plainest(kernel, dtype):
    """A problem of the kind that this kernel is for."""
    needs = kernel.needs
    if needs.kinds[0] != "single matrices":
        return example_of(needs.kinds[0], (256, 256, 256), dtype)
    problem = Problem.dense(256, 256, 256, dtype, layout="nn" if needs.takes_row_major_b else "nt")
    if needs.fixed_activation:
        return fused(problem, True, needs.fixed_activation)
    return gated(problem) if needs.gated else problem


def misaligned(problem, alignment):
    """Its inputs' rows start at multiples of so many bytes, and of no more."""
    inputs = (
        x._replace(pitch=x.pitch + -x.pitch % 128 + alignment // x.dtype.itemsize)
        for x in problem.inputs
    )
    return dataclasses.replace(problem, inputs=tuple(inputs))


def plan_by(name, problem, device, config=None):
    """By this route, whatever the shape, with no padding that is not needed."""
    kernel = EVERY_ROUTE[name].kernel
    return APIS[name.partition(".")[0]].library.plan(kernel, problem, device, config)


def every_tile(name, dtype, device, layout="nt"):
    """A config of each tile and depth that its model may consider."""
    kernel, configs = EVERY_ROUTE[name].kernel, {}
    for m in (4, 8, 16, 32, 48, 64, 96, 128, 192, 256):
        problem = Problem.dense(m, 256, 4096, dtype, layout=layout)
        if not why_refused(lambda problem=problem: kernel.needs.accept(problem, device)):
            candidates = kernel.choose_config.candidates(problem, device)
            configs |= {(x.bm, x.bn, x.bk, x.slices): x for x in candidates}
    return list(configs.values())


def run_by(name, a, b, out, bias=None, activation=None, kept=None, config=None, **others):
    """`others` are `up`, `residual` and `up_weight`. All like C must be laid out like it."""
    problem, keeps = product_of(a, b, out), kept is not None
    if "up_weight" in others:
        problem = gated(problem, activation, keeps)
    else:
        parts = "up" in others, "residual" in others
        problem = fused(problem, bias is not None, activation, keeps, *parts)
    launch = plan_by(name, problem, describe_device(a.device), config).launch(a.device)
    launch.run({"a": a, "b": b, "out": out, "bias": bias, "preactivation": kept, **others})


def run_problem(name, problem, tensors, **changes):
    """By this route, with some fields of its config changed."""
    device = tensors["out"].device
    plan = plan_by(name, problem, describe_device(device))
    config = dataclasses.replace(plan.config, **changes)
    plan_by(name, problem, plan.device, config).launch(device).run(dict(tensors))


def run_as_on(device, kernel, a, b, out, **changes):
    """With the code and the config for another device."""
    kernel.plan(product_of(a, b, out), device, **changes).run({"a": a, "b": b, "out": out})

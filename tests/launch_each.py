"""Launches each of our kernels once, for a tool that watches them: compute-sanitizer or ncu.

python -m tests.launch_each [--routes] M N K [STAGE ...]
"""

import argparse
import itertools

import torch

import gemm_suite
from gemm_suite.measuring.workload import Workload
from gemm_suite.registry.fused import BiasAndGelu
from gemm_suite.registry.problems import example_of
from gemm_suite.registry.public import APIS, PRICED
from gemm_suite.registry.stages import FUSED
from gemm_suite.triton_kernels.core.functions.grouped_matmul import product_over_groups
from gemm_suite.triton_kernels.core.functions.matmul import product_of
from gemm_suite.triton_kernels.core.problem import ALL_NAMES
from gemm_suite.triton_kernels.core.problem.fp8 import BLOCKS
from tests.gpu.requirements import this_device
from tests.routes import (
    BATCHING,
    EVERY_ROUTE,
    FUSING,
    ROUTES,
    SCALED,
    is_one_of_our_kernels,
    plainest,
    plan_by,
    run_by,
    why_not,
)
from tests.tiles import KINDS, shape_for

TWINS = list(filter(is_one_of_our_kernels, gemm_suite.kernels()))
STAGE_NAMES = list(
    dict.fromkeys(
        [
            *(k.stage for k in TWINS),
            *(x.kernel.name for x in EVERY_ROUTE.values()),
            *FUSED,
            "quantize",
        ]
    )
)


def tensors_for(problem):
    """By name, with `out` last. Each is an allocation of its own, which has its own bounds."""
    device = torch.device("cuda", torch.cuda.current_device())
    inputs, out = Workload(problem, device, is_timed=False).operands(0)
    names = [x.tensor for x in problem.operands if x is not problem.c]
    named = zip([*names, *["offsets"] * bool(problem.groups), "out"], (*inputs, out), strict=True)
    return {
        name: torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device).copy_(x)
        for name, x in named
    }


def inputs_for(kernel, m, n, k):
    def random(rows, cols, dtype):
        return torch.randn(rows, cols, dtype=dtype, device="cuda")

    if kernel.op == "transpose":
        return [(random(m, n, dtype),) for dtype in (torch.bfloat16, torch.float32)]
    planner = kernel.candidates[0].kernel
    if kernel.op != "matmul":
        own = {"batched": "a batch", "grouped": "groups"}.get(kernel.op) or planner.needs.kinds[0]
        return [tuple(tensors_for(example_of(own, (m, n, k), planner.dtypes[0])).values())[:-1]]
    dtype = planner.dtypes[0]
    b = random(k, n, dtype) if dtype == torch.float32 else random(n, k, dtype).T
    return [(random(m, k, dtype), b)]


def launch_route(name, route, m, n, k):
    """In the forms that only the public functions use: A transposed, fused, padded, multicast."""
    dtype = route.kernel.dtypes[0]
    if not (reason := why_not(route.kernel, plainest(route.kernel, dtype), this_device())):
        sizes = (k, m), (k, n), (m, k), (n, k), (n,), (m, n), (m, n)
        a, b, x, weight, bias, out, kept = (
            torch.randn(s, dtype=dtype, device="cuda") for s in sizes
        )
        run_by(name, a.T, b, out)
        if name in FUSING:
            run_by(name, x, weight.T, out, bias, "gelu", kept)
        ragged = x[:, 1:].contiguous(), weight[1:, 1:].contiguous().T, kept[:, 1:].contiguous()
        run_by(name, *ragged)
        if name in PRICED:
            configs = route.kernel.choose_config.candidates(
                product_of(x, weight.T, out), this_device()
            )
            sharing = max(configs, key=lambda x: (x.cluster, x.slices, x.splits))
            run_by(name, x, weight.T, out, config=sharing)
        for config in KINDS.get(name, {}).values():
            rows = min(m, shape_for(config)[0])
            if config.splits <= -(-k // config.bk):
                run_by(name, x[:rows], weight.T, out[:rows], config=config)
        torch.cuda.synchronize()
    print("route", name, reason or "ran", flush=True)


def launch_kinds(name, m, n, k):
    """Batches, groups and FP8, with an aligned result and a ragged one."""
    kernel = EVERY_ROUTE[name].kernel
    if not (reason := why_not(kernel, plainest(kernel, kernel.dtypes[0]), this_device())):
        for index, kind in enumerate(kernel.needs.kinds):
            if kind not in ("single matrices", "groups along K"):
                problem = example_of(kind, (m, n - index % 2, k), kernel.dtypes[0])
                tensors = tensors_for(problem)
                plan_by(name, problem, this_device()).launch(tensors["out"].device).run(tensors)
            if kind == "groups":
                tensors |= {"b": tensors["out"], "out": torch.empty_like(tensors["b"].contiguous())}
                problem = product_over_groups(tensors["a"], tensors["b"], tensors["offsets"])
                plan_by(name, problem, this_device()).launch(tensors["out"].device).run(tensors)
        torch.cuda.synchronize()
    print("kinds", name, reason or "ran", flush=True)


def launch_quantize(backend, m, k):
    if this_device().capability >= 89:
        x = torch.randn(m, k, dtype=torch.half, device="cuda")
        for block in itertools.chain(*BLOCKS.values()):
            APIS[backend].quantize(x, block)
        APIS[backend].quantize(x[:, 1:], (1, 128))
        torch.cuda.synchronize()
        print("quantize", backend, "ran", flush=True)


def launch_layers(backend, m, n, k):
    """The gate, the residual, the epilogue's gradient and the fusing lesson."""
    api = APIS[backend]
    for width in (n, n - 1):
        x, gate, up, bias, residual = (
            torch.randn(s, dtype=torch.half, device="cuda", requires_grad=True)
            for s in ((m, k), (width, k), (width, k), (width,), (m, width))
        )
        results = (
            api.gated_linear(x, gate, up),
            api.linear(x, up, bias, residual=residual),
            api.linear(x, up, bias, activation="gelu", residual=residual),
        )
        torch.autograd.backward(results, [residual.detach()] * 3)
    with torch.no_grad():
        lesson, inputs = BiasAndGelu(getattr(FUSED["fused_epilogue"], backend)), (x, up.T, bias)
        if not lesson.why_not(*inputs):
            lesson(*inputs)
    torch.cuda.synchronize()
    print("layers", backend, "ran", flush=True)


def add_stages_argument(parser):
    def stage(name):
        if name not in STAGE_NAMES:
            raise argparse.ArgumentTypeError(f"no such stage: {name}")
        return name

    parser.add_argument("stages", nargs="*", type=stage, metavar="STAGE")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs=3, type=int, metavar="SIZE")
    add_stages_argument(parser)
    parser.add_argument("--routes", action="store_true", help="also as matmul and linear use them")
    options = parser.parse_args()
    stages = options.stages or STAGE_NAMES

    for kernel in (k for k in TWINS if k.stage in stages):
        for inputs in inputs_for(kernel, *options.sizes):
            if not (reason := kernel.why_not(*inputs)):
                kernel(*inputs)
                torch.cuda.synchronize()
            dtype = ALL_NAMES[inputs[0].dtype]
            print(kernel.op, kernel.stage, kernel.backend, dtype, reason or "ran", flush=True)
    for name, route in ROUTES.items():
        if options.routes and route.kernel.name in stages:
            launch_route(name, route, *options.sizes)
    for name, route in (BATCHING | SCALED).items():
        if options.routes and route.kernel.name in stages:
            launch_kinds(name, *options.sizes)
    for backend in APIS if "quantize" in stages else ():
        launch_quantize(backend, *options.sizes[::2])
    for backend in APIS if options.routes and "fused_epilogue" in stages else ():
        launch_layers(backend, *options.sizes)


if __name__ == "__main__":
    main()

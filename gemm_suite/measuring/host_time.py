"""Measures what a call costs the host: the first in a process, and each one after that.

python -m gemm_suite.measuring.host_time
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

import gemm_suite
import gemm_suite.triton_kernels
from gemm_suite.registry.public import APIS

PACKAGES = {"CUDA": gemm_suite, "Triton": gemm_suite.triton_kernels}
CACHES = ("GEMM_SUITE_CACHE", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")  # NVRTC uses the driver's too
CALLS, ROUNDS = 200, 31  # few enough calls that the launch queue never fills

FIRST_CALL = """
import time, torch, {package}
x = torch.randn(4096, 4096, device="cuda", dtype=torch.{dtype})
bias = x[0].clone().requires_grad_()
torch.cuda.synchronize()
start = time.perf_counter()
{package}.{call}
torch.cuda.synchronize()
print(time.perf_counter() - start)
"""


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def compare(label: str, calls: int, *torchs_and_ours: Callable[[], object]) -> None:
    rounds = [[seconds_per_call(f, calls) for f in torchs_and_ours] for _ in range(ROUNDS)]
    torchs, own = (statistics.median(column) * 1e6 for column in zip(*rounds, strict=True))
    ratio = statistics.median(first / second for first, second in rounds)
    print(f"{label}: {own:.1f} µs, torch {torchs:.1f} µs, ratio {ratio:.2f}")


def there_and_back(linear: Callable[..., Any], grad: torch.Tensor, *inputs: torch.Tensor) -> object:
    return torch.autograd.grad(linear(*inputs), inputs, grad)


def later_calls(side: int) -> None:
    a, w = torch.randn(2, side, side, device="cuda", dtype=torch.bfloat16)
    leaves = [x.clone().requires_grad_() for x in (a, w, a[0])]
    for name, package in PACKAGES.items():
        matmuls = (partial(f, a, w.T) for f in (torch.mm, package.matmul))
        compare(f"{side}³ matmul, {name}", CALLS, *matmuls)
        linears: tuple[Any, ...] = functional.linear, package.linear
        compare(
            f"{side}³ linear, {name}", CALLS, *(partial(f, a, w, leaves[2].data) for f in linears)
        )
        both_ways = (partial(there_and_back, f, a, *leaves) for f in linears)
        compare(f"{side}³ linear and its backward, {name}", CALLS // 8, *both_ways)


def new_forms() -> None:
    """Of `linear` with N = K = 4096. A first pass compiles the kernels, and is then forgotten."""
    x = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    for name, api in zip(PACKAGES, APIS.values(), strict=True):
        for is_timed in (False, True):
            api.library.forget_choices()
            api.linear_op.prepared.by_form.clear()
            for label, first in (
                ("whose tiles are chosen anew", 3),
                ("within 16 of an earlier one", 9),
            ):
                calls = [partial(api.linear, x[:m], x) for m in range(1024 + first, 4096, 128)]
                seconds = statistics.median([seconds_per_call(call, 1) for call in calls])
                if is_timed:
                    print(f"a new M {label}, {name}: {seconds * 1e6:.0f} µs")


def first_call(dtype: str, call: str) -> None:
    for name, package in PACKAGES.items():
        code = FIRST_CALL.format(package=package.__name__, dtype=dtype, call=call)
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | dict.fromkeys(CACHES, empty)
            seconds = float(subprocess.check_output([sys.executable, "-c", code], env=environment))
        print(f"first {dtype} {call}, {name}: {seconds:.1f} s")


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA GPU.")
    print(torch.cuda.get_device_name())
    later_calls(256)
    later_calls(2048)
    new_forms()
    first_call("bfloat16", "matmul(x, x.T)")
    first_call("float32", "linear(x, x, bias, activation='gelu')")  # the slowest to compile


if __name__ == "__main__":
    main()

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

import torch

import gemm_suite
import gemm_suite.triton_kernels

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


def seconds_per_call(function: Callable[..., object], a: torch.Tensor, b: torch.Tensor) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        function(a, b)
    return (time.perf_counter() - start) / CALLS


def later_calls(side: int) -> None:
    a, w = torch.randn(2, side, side, device="cuda", dtype=torch.bfloat16)
    for name, package in PACKAGES.items():
        pair = torch.mm, package.matmul
        rounds = [[seconds_per_call(f, a, w.T) for f in pair] for _ in range(ROUNDS)]
        theirs, ours = (statistics.median(column) * 1e6 for column in zip(*rounds, strict=True))
        ratio = statistics.median(first / second for first, second in rounds)
        print(f"{side}³ {name}: {ours:.1f} µs, torch.mm {theirs:.1f} µs, ratio {ratio:.2f}")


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
    first_call("bfloat16", "matmul(x, x.T)")
    first_call("float32", "linear(x, x, bias, activation='gelu')")  # the slowest to compile


if __name__ == "__main__":
    main()

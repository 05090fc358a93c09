"""Launches each of our kernels once, for a tool that watches them: compute-sanitizer or ncu.

python -m tests.launch_each M N K [STAGE ...]
"""

import argparse

import torch

import gemm_suite
from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES


def inputs_for(kernel, m, n, k):
    def random(rows, cols, dtype):
        return torch.randn(rows, cols, dtype=dtype, device="cuda")

    if kernel.op == "transpose":
        return [(random(m, n, dtype),) for dtype in (torch.bfloat16, torch.float32)]
    dtype = kernel.candidates[0].dtypes[0]
    b = random(k, n, dtype) if dtype == torch.float32 else random(n, k, dtype).T
    return [(random(m, k, dtype), b)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs=3, type=int, metavar="SIZE")
    parser.add_argument("stages", nargs="*", metavar="STAGE")
    options = parser.parse_args()
    twins = [k for k in gemm_suite.kernels() if k.backend in ("cuda", "triton")]
    names = {kernel.stage for kernel in twins} - {"matmul"}
    if unknown := set(options.stages) - names:
        parser.error(f"no such stage: {', '.join(sorted(unknown))}")

    for kernel in (k for k in twins if k.stage in (options.stages or names)):
        for inputs in inputs_for(kernel, *options.sizes):
            if not (reason := kernel.why_not(*inputs)):
                kernel(*inputs)
                torch.cuda.synchronize()
            dtype = DTYPE_NAMES[inputs[0].dtype]
            print(kernel.op, kernel.stage, kernel.backend, dtype, reason or "ran", flush=True)


if __name__ == "__main__":
    main()

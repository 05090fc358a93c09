"""Launches each of our kernels once, for a tool that watches them: compute-sanitizer or ncu.

python -m tests.launch_each M N K [STAGE ...]
"""

import argparse

import torch

import gemm_suite
from gemm_suite.triton_kernels.common.problem import DTYPE_NAMES

TWINS = [k for k in gemm_suite.kernels() if k.backend in ("cuda", "triton") and k.stage != "matmul"]
STAGE_NAMES = list(dict.fromkeys(kernel.stage for kernel in TWINS))


def inputs_for(kernel, m, n, k):
    def random(rows, cols, dtype):
        return torch.randn(rows, cols, dtype=dtype, device="cuda")

    if kernel.op == "transpose":
        return [(random(m, n, dtype),) for dtype in (torch.bfloat16, torch.float32)]
    dtype = kernel.candidates[0].dtypes[0]
    b = random(k, n, dtype) if dtype == torch.float32 else random(n, k, dtype).T
    return [(random(m, k, dtype), b)]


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
    options = parser.parse_args()

    for kernel in (k for k in TWINS if k.stage in (options.stages or STAGE_NAMES)):
        for inputs in inputs_for(kernel, *options.sizes):
            if not (reason := kernel.why_not(*inputs)):
                kernel(*inputs)
                torch.cuda.synchronize()
            dtype = DTYPE_NAMES[inputs[0].dtype]
            print(kernel.op, kernel.stage, kernel.backend, dtype, reason or "ran", flush=True)


if __name__ == "__main__":
    main()

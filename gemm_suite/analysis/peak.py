"""A GPU's arithmetic ceiling: every unit busy in every cycle, at the highest clock."""

import re

from .runs import Gpu

# Dense 16-bit FLOPs per SM and cycle with fp32 sums. By name, because parts of one architecture
# differ: GeForce cards and the H20 run their tensor cores at a fraction of the rate.
_TENSOR_FLOPS = {r"\b(A100|A800)\b": 2048, r"\b(H100|H200|H800|GH200)\b": 4096}


def peak_flops(gpu: Gpu, dtype: str) -> float | None:
    """Per second, or None where the rate isn't known."""
    if dtype == "fp32":
        per_cycle = 2 * (64 if gpu.capability <= 80 else 128)
    else:
        per_cycle = next((f for name, f in _TENSOR_FLOPS.items() if re.search(name, gpu.name)), 0)
        per_cycle = {"tf32": per_cycle // 2, "e4m3": 2 * per_cycle}.get(dtype, per_cycle)
    return per_cycle * gpu.sm_count * (gpu.max_sm_clock_mhz or 0) * 1e6 or None

"""Programmatic dependent launch (PDL): a kernel starts, and runs its prologue, while the one before
it in the stream is still running. sm_90 and later.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def await_earlier_kernels(DEPENDENT_LAUNCH: tl.constexpr) -> None:
    """Must come before any access to global memory. Then the next kernel may start in turn."""
    if DEPENDENT_LAUNCH:
        gdc_wait()
        gdc_launch_dependents()

"""PDL with a choice of when the next kernel may start. The later that is, the more SMs are free at
once, and the more of its blocks land in order, so that neighbours share a GPC.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from ..core.plan import config

AT_START, AFTER_MAIN_LOOP = map(gl.constexpr, (config.AT_START, config.AFTER_MAIN_LOOP))


@gluon.jit
def let_next_kernel_start(NOW: gl.constexpr, C: gl.constexpr) -> None:
    if C.DEPENDENT_LAUNCH and C.TRIGGER == NOW:
        gdc_launch_dependents()


@gluon.jit
def await_dependencies(C: gl.constexpr) -> None:
    """In place of `await_earlier_kernels`."""
    if C.DEPENDENT_LAUNCH:
        gdc_wait()
    let_next_kernel_start(AT_START, C)

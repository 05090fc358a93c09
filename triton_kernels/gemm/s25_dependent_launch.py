"""Programmatic dependent launch (PDL).

Limit:  a kernel starts only when the one before it in the stream has ended. Its launch and its
        prologue then take a microsecond or two, which is most of a small product's time.
Idea:   the host lets it start early. It runs its prologue on any SM that is free, and waits for the
        kernel before only when it is about to touch global memory.
Inputs: as for the deferring kernel, whose loops these are.
"""

from dataclasses import replace

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import tma

from ..core.plan import needs, schedules
from ..core.select.heuristics import POWERS_OF_TWO, fit_to_waves
from ..include.dependent_launch import await_earlier_kernels
from ..include.gluon_pipeline import new_pipeline
from ..include.matrix import Matrix
from ..runtime import gemm_stage
from .s17_warp_specialized import arguments
from .s22_swapped_operands import TALLEST
from .s24_deferred_epilogue import take_roles


@gluon.jit
def gemm_dependent_launch(
    a: tma.tensor_descriptor, b: tma.tensor_descriptor, c: Matrix, C: gl.constexpr
) -> None:
    pipeline = new_pipeline(a, b, C.STAGES)
    await_earlier_kernels(C.DEPENDENT_LAUNCH)
    take_roles(pipeline, a, b, c, C)


choose_config = fit_to_waves(replace(TALLEST, dependent_launch=True), POWERS_OF_TWO)

matmul = gemm_stage(
    gemm_dependent_launch, needs.TMA_ANY_LAYOUT, choose_config, arguments, schedules.persistent
)

"""Beyond one 16-bit product: FP8, batches and groups."""

from gemm_suite.cuda import calls
from gemm_suite.triton_kernels.core.plan import needs, schedules

from ..stage import Ptx, Stage
from .hopper import NO_PRODUCER, hopper_lesson
from .instructions import TMA, TMA_LOAD, WGMMA

_FP8 = Ptx((TMA_LOAD, f"{WGMMA}*k32.f32.e4m3.e4m3", "mul.f32"), lacks=("add.f32", "fma.rn"))
_IN_A_BATCH = f"{TMA}.5d.shared"
_SCALED = calls.with_scales, schedules.persistent

LESSONS = (
    Stage(
        hopper_lesson("s29_fp8_wgmma", needs.FAST_FP8, *_SCALED, bk=128, stages=4),
        cuda_ptx=_FP8,
        triton_note=NO_PRODUCER,
    ),
    Stage(
        hopper_lesson("s30_promoted_sums", needs.PROMOTED_FP8, *_SCALED, bn=128, bk=128, stages=6),
        cuda_ptx=Ptx((*_FP8.has, "add.f32"), lacks=("fma.rn",)),
        triton_note=NO_PRODUCER,
    ),
    Stage(
        hopper_lesson(
            "s31_block_scales", needs.BLOCK_SCALED_FP8, *_SCALED, bn=128, bk=128, stages=6
        ),
        cuda_ptx=Ptx((*_FP8.has, "fma.rn.f32"), lacks=("add.f32",)),
        triton_note=NO_PRODUCER,
    ),
    Stage(
        hopper_lesson(
            "s32_batched", needs.ONE_BATCH, calls.one_batch, schedules.persistent, stages=4
        ),
        cuda_ptx=Ptx((_IN_A_BATCH, WGMMA, f"{TMA}.5d.global"), lacks=("ld.global", "st.global")),
        triton_note=NO_PRODUCER,
    ),
    Stage(
        hopper_lesson(
            "s33_grouped", needs.ROW_GROUPS, calls.row_groups, schedules.on_every_sm, stages=4
        ),
        cuda_ptx=Ptx((_IN_A_BATCH, WGMMA, "ld.global", "st.global"), lacks=("atom", "red.")),
        triton_note="Plain Triton: the ring drains after each tile.",
    ),
)

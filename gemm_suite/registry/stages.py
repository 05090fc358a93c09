"""The ladder, in reading order."""

from .families import beyond, fp32, hopper, tensor_cores, transpose

STAGES = {stage.cuda.name: stage for stage in (*fp32.LADDER, *tensor_cores.LADDER, *hopper.LADDER)}
FUSED = {stage.cuda.name: stage for stage in hopper.FUSED}
"""These go on from the ladder, and compute gelu(A B + bias)."""
BEYOND = {stage.cuda.name: stage for stage in beyond.LESSONS}
"""These build on the persistent stage: FP8, batches and groups."""
GEMM_STAGES = STAGES | FUSED | BEYOND
TRANSPOSES = {stage.cuda.name: stage for stage in transpose.LADDER}

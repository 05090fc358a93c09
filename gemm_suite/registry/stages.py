"""The ladder, in reading order."""

from .families import fp32, hopper, tensor_cores, transpose

STAGES = {stage.cuda.name: stage for stage in (*fp32.LADDER, *tensor_cores.LADDER, *hopper.LADDER)}
FUSED = {stage.cuda.name: stage for stage in hopper.FUSED}
"""These go on from the ladder, and compute gelu(A B + bias)."""
TRANSPOSES = {stage.cuda.name: stage for stage in transpose.LADDER}

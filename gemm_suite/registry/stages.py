"""The ladder, in reading order."""

from .families import fp32, hopper, tensor_cores, transpose
from .stage import stage_name

STAGES = {
    stage_name(stage.cuda.stem): stage
    for stage in (*fp32.LADDER, *tensor_cores.LADDER, *hopper.LADDER)
}
TRANSPOSES = {stage_name(stage.cuda.stem): stage for stage in transpose.LADDER}

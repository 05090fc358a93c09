"""What is to be computed, and on which GPU, without any data."""

from .device import Device, describe_device, primary_context
from .fp8 import Quantization, ScaledProduct
from .operand import ALL_NAMES, DTYPE_NAMES, FP8_NAMES, LINE, VECTOR_BYTES, Operand, ceil_div
from .problem import Epilogue, EpilogueGradient, Groups, Problem

__all__ = ["ALL_NAMES", "DTYPE_NAMES", "FP8_NAMES", "LINE", "VECTOR_BYTES", "Device", "Epilogue"]
__all__ += ["EpilogueGradient", "Groups", "Operand", "Problem", "Quantization", "ScaledProduct"]
__all__ += ["ceil_div", "describe_device", "primary_context"]

"""What is to be computed, and on which GPU, without any data."""

from .device import Device, describe_device, primary_context
from .operand import DTYPE_NAMES, LINE, VECTOR_BYTES, Operand, ceil_div
from .problem import Epilogue, EpilogueGradient, Problem

__all__ = ["DTYPE_NAMES", "LINE", "VECTOR_BYTES", "Device", "Epilogue", "Operand", "Problem"]
__all__ += ["EpilogueGradient", "ceil_div", "describe_device", "primary_context"]

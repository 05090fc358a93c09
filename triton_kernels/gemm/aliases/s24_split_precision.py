"""Another name for the split-precision stage."""

from .s27_split_precision import matmul

__all__ = ["matmul"]

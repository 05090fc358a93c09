"""The GEMM stages in reading order. Each module has a `matmul(a, b, *, out=None)`."""

from pathlib import Path

__path__.append(str(Path(__file__).with_name("aliases")))  # released names that are no lesson's

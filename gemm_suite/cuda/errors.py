"""Errors of the compilers and of the driver."""


class CompileError(RuntimeError):
    """A compiler refused the source. The message holds its log."""


class DriverError(RuntimeError):
    """A call into the CUDA driver or runtime failed."""

"""Errors of the compilers and of the driver."""

from collections.abc import Callable
from typing import Any

from cuda.bindings import driver


class CompileError(RuntimeError):
    """A compiler refused the source. The message holds its log."""


class DriverError(RuntimeError):
    """A call into the CUDA driver or runtime failed."""


def checked(function: Callable[..., Any], *arguments: object) -> Any:
    """Call the driver, raise if it fails, and return its result if it has one."""
    status, *results = function(*arguments)
    if status:
        raise failure(function, status)
    return results[0] if results else None


def failure(function: Callable[..., Any], status: Any) -> DriverError:
    """For the calls of every launch, which cannot afford `checked`."""
    _, description = driver.cuGetErrorString(status)
    explanation = description.decode() if description else "unknown error"
    return DriverError(f"{function.__name__} failed with {status.name}: {explanation}")

"""What differs between releases of Triton. Gluon is experimental, and its names change."""

import importlib
from types import ModuleType
from typing import Any

import triton

_RELEASE = "3.6"


def why_no_gluon(kernel: Any) -> str | None:
    """Why this kernel, if it is written in Gluon, cannot be trusted here, or None."""
    is_gluon = hasattr(kernel, "is_gluon") and kernel.is_gluon()  # interpreted ones cannot say
    if is_gluon and not triton.__version__.startswith(f"{_RELEASE}."):
        return f"needs the Gluon of Triton {_RELEASE}, and this is Triton {triton.__version__}"
    return None


def import_kernel(name: str) -> ModuleType | None:
    """A module such as `gemm.s01_naive`, or None if it imports what Gluon no longer has."""
    try:
        return importlib.import_module(f".{name}", __package__)
    except (ImportError, AttributeError) as error:
        if "triton.experimental" not in str(error):
            raise
        return None

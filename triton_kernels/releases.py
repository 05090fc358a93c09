"""Which releases of Triton are tested, and what becomes of a kernel that one cannot build."""

import functools
import importlib
import operator
import re
import textwrap
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, cast

import triton

from .core.launch import loading
from .core.plan import Config, Kernel, Plan
from .core.plan.needs import Needs

TESTED = ("3.6", "3.7", "3.8", "3.9")

_IMPORT_ERRORS = AttributeError, ImportError, TypeError
_failures: dict[tuple[object, ...], str] = {}
"""By the kernel's name and its compile-time choices. Triton would try again each time."""
_built: set[tuple[object, ...]] = set()


def is_tested() -> bool:
    return ".".join(triton.__version__.split(".")[:2]) in TESTED


def has_multicast() -> bool:
    try:
        from .compat import HAS_MULTICAST
    except _IMPORT_ERRORS:
        return False
    return bool(HAS_MULTICAST)


def caveats() -> Iterator[str]:
    """What a reader of this process's figures must know about its Triton."""
    if not is_tested():
        yield f"Triton {triton.__version__} is untested: {TESTED[0]} to {TESTED[-1]} are."
    kernels: defaultdict[str, dict[Any, None]] = defaultdict(dict)
    for (name, *_), reason in _failures.items():
        kernels[reason][name] = None
    for reason, names in kernels.items():
        yield f"{', '.join(names)}: {reason}. Such a stage is skipped; the functions fall back."


def why_broken(plan: Plan, will_run: bool) -> str | None:
    """Finds out by compiling. It trusts a tested release instead, if the plan won't run or differs
    from a built one only in its sizes.
    """
    is_trusted = is_tested() and not _failures
    if (is_trusted and not will_run) or triton.knobs.runtime.interpret:
        return None
    kernel, dtypes = plan.kernel, (plan.problem.a.dtype, plan.problem.c.dtype)
    key = kernel.name, kernel.source, plan.device, dtypes, *plan.constants().values()
    if key not in _failures and not (is_trusted and key in _built):
        with loading:
            _start_triton()  # without a C compiler this fails, and no kernel is to blame
            try:
                _try_compiling(plan)
                _built.add(key)
            except OSError:
                raise
            except Exception as error:  # a compiler can raise anything
                _failures[key] = _reason("compile", error)
    return _failures.get(key)


@functools.cache
def _start_triton() -> object:
    """Before its first kernel, Triton builds its driver with gcc, and hashes its own compiler for
    the cache's keys. Each takes about as long as a small kernel, so here they overlap.
    """
    hashing = threading.Thread(target=getattr(triton.runtime.cache, "triton_key", None))
    hashing.start()
    try:
        return triton.runtime.driver.active
    finally:
        hashing.join()


def _try_compiling(plan: Plan) -> None:
    for call in cast(list[Any], plan.calls()):
        kernel, limit = call.compile(), plan.device.shared_bytes
        about = kernel.metadata
        if about.shared > limit:
            raise ValueError(f"it takes {about.shared} bytes of shared memory, of {limit}")
        if call.cluster > 1 and kernel.packed_metadata != (about.num_warps, 1, about.shared):
            raise TypeError("its launcher cannot be told of a cluster")


def import_kernel(module: str, attribute: str, name: str, needs: Needs) -> Kernel:
    """From a module such as `gemm.s01_naive`. If that uses what Gluon no longer has, the result
    is a kernel with this name and these needs that can only say so.
    """
    try:
        kernel: Kernel = operator.attrgetter(attribute)(
            importlib.import_module(f".{module}", __package__)
        )
    except _IMPORT_ERRORS as error:
        reason = _failures[name,] = _reason("import", error)

        def calls(plan: Plan) -> NoReturn:
            raise ValueError(reason)

        source = Path(__file__).parent / f"{module.replace('.', '/')}.py"
        return Kernel(
            name, source, needs, lambda *_: Config(1, 1), calls, why_broken=lambda *_: reason
        )
    return kernel


def _reason(step: str, error: BaseException) -> str:
    while error.__cause__:  # Triton wraps it once for each function that was being inlined
        error = error.__cause__
    message = getattr(error, "error_message", None) or str(error)  # that is without the source
    without_folders = re.sub(r"/\S*/", "", message)  # saved runs get shared
    cause = textwrap.shorten(f"{type(error).__name__}: {without_folders}", 300)
    return f"Triton {triton.__version__} cannot {step} it ({cause})"

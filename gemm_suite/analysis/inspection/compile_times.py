"""How long each stage takes to compile on this machine, in a process whose caches are empty."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress

import triton

from gemm_suite.cuda.cache import Entry
from gemm_suite.cuda.nvrtc import nvrtc_version
from gemm_suite.registry.stages import GEMM_STAGES, TRANSPOSES

from ..naming import TWINS
from ..sources import kernel_sources_digest
from .architectures import ARCHITECTURES
from .compiling import compile_plan
from .subjects import find_subject

Seconds = dict[tuple[str, bool, str], float]
"""By the stage's name, whether it is a transpose, and the back end."""

EVERY_STAGE = (*((name, False) for name in GEMM_STAGES), *((name, True) for name in TRANSPOSES))


def compile_times(capability: int) -> Seconds:
    """They are measured once for these sources and compilers, and then kept in the cache."""
    versions = triton.__version__, nvrtc_version(), os.uname().nodename
    sources = kernel_sources_digest()
    entry = Entry.keyed("compile-times", ".json", sm=capability, versions=versions, of=sources)
    if not (payload := entry.read()):
        with tempfile.TemporaryDirectory() as empty:
            caches = {"GEMM_SUITE_CACHE": empty, "TRITON_CACHE_DIR": empty}
            payload = subprocess.check_output(
                [sys.executable, "-m", __name__, str(capability)],
                env=os.environ | caches | {"CUDA_CACHE_DISABLE": "1"},
            )
        entry.write(payload)
    return {(name, is_transpose, twin): x for name, is_transpose, twin, x in json.loads(payload)}


def _measure(capability: int) -> Iterator[tuple[str, bool, str, float]]:
    device = ARCHITECTURES[capability].device
    for twin in TWINS:
        # A compiler's first use also loads it.
        compile_plan(find_subject("naive", device, True, shape=(1, 1)).plan(twin, device))
        for name, is_transpose in EVERY_STAGE:
            with suppress(ValueError):  # it is not for this GPU
                plan = find_subject(name, device, is_transpose).plan(twin, device)
                start = time.perf_counter()
                compile_plan(plan)
                yield name, is_transpose, twin, time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps(list(_measure(int(sys.argv[1])))))

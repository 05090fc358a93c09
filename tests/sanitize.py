"""Runs our kernels under compute-sanitizer's three tools, and fails on any report.

python -m tests.sanitize [STAGE ...]
"""

import argparse
import inspect
import itertools
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gemm_suite.triton_kernels.gemm import (
    s17_warp_specialized,
    s24_deferred_epilogue,
    s25_dependent_launch,
    s27_split_precision,
)
from gemm_suite.triton_kernels.library import batched_tiles, fitted_tiles, scaled_tiles
from tests.launch_each import STAGE_NAMES, add_stages_argument

TOOLS = ("racecheck", "memcheck", "synccheck")
# Deep enough for split-K and stream-K to share tiles, and wide enough for the largest tiles.
SHAPES = ("136 264 1040", "1160 2064 80")
GLUON_PRODUCERS = (
    [s17_warp_specialized.gemm_warp_specialized],
    [s24_deferred_epilogue.gemm_deferred_epilogue, s24_deferred_epilogue.take_roles],
    [s25_dependent_launch.gemm_dependent_launch, s24_deferred_epilogue.take_roles],
    [s27_split_precision.gemm_split_precision],
    [fitted_tiles.gemm_fitted_tiles, fitted_tiles.take_roles],
    [batched_tiles.gemm_batched_tiles],
    [scaled_tiles.gemm_scaled_tiles],
)


def handover_lines(functions):
    """Where Triton's own code starts and stops a Gluon producer. See docs/testing.md."""
    return {
        f"{Path(inspect.getfile(function.fn)).name}:{number}"
        for function in functions
        for number, line in enumerate(*inspect.getsourcelines(function.fn))
        if line.lstrip().startswith(("def ", "gl.warp_specialize(", "take_roles("))
    }


def is_clean(log):
    """The tool finished, and reported nothing but races wholly inside Triton's handover."""
    summary = re.search(r"(?:ERROR|RACECHECK) SUMMARY: (\d+)", log)
    races = re.findall(r"Race reported between .*(?:\n=+ +and .*)+", log)
    places = (re.findall(r"access at \S+(?: in (\S+))?", race) for race in races)
    handovers = list(map(handover_lines, GLUON_PRODUCERS))
    excused = sum(any(set(accesses) <= lines for lines in handovers) for accesses in places)
    return summary is not None and int(summary[1]) == excused


def sanitize(tool, shape, stages):
    # Without torch's cache, every tensor has bounds of its own. API errors are left out because
    # cuda-python probes the driver for functions that it may lack.
    command = ["compute-sanitizer", "--tool", tool, "--report-api-errors", "no", sys.executable]
    command += ["-m", "tests.launch_each", "--routes", *shape.split(), *stages]
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    passed = done.returncode == 0 and is_clean(done.stdout)
    verdict = "clean" if passed else f"FAILED\n{done.stdout}{done.stderr}"
    print(f"{tool} {shape}: {done.stdout.count(' ran')} kernels {verdict}", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_stages_argument(parser)
    stages = parser.parse_args().stages or STAGE_NAMES
    if not shutil.which("compute-sanitizer"):
        sys.exit("compute-sanitizer is not on the PATH: it comes with the CUDA toolkit")

    # Racecheck is slow and does most of its work on the CPU, so it gets several processes.
    jobs = [
        (tool, shape, stages[part::parts])
        for tool, shape in itertools.product(TOOLS, SHAPES)
        for parts in [min(4 if tool == "racecheck" else 2, len(stages))]
        for part in range(parts)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(lambda job: sanitize(*job), jobs))))


if __name__ == "__main__":
    main()

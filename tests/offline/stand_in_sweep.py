"""A sweep's tasks with no compiler and no GPU. mishaps.json says what goes wrong."""

import json
import multiprocessing
import os
import signal
import time
from pathlib import Path

from gemm_suite.measuring.check import WrongResult
from gemm_suite.tuning.tasks import Figures, Fits

FOLDER = Path("..")
"""Beside the folder in which the sweep runs."""


def mishap(point):
    return json.loads((FOLDER / "mishaps.json").read_text()).get(str(point))


class Compiler:
    def __init__(self, problem, architecture):
        pass

    def __call__(self, point):
        return "breaks a rule" if mishap(point) == "refused" else Fits(6 // point.config.stages)


class Timer:
    def __init__(self, shape, pairs=3):
        if mishap("start"):
            raise MemoryError("the shape does not fit")
        self._is_poisoned = False

    def __call__(self, point):
        """As in CUDA, nothing works in a process after a fault."""
        if self._is_poisoned or mishap(point) == "wrong":
            self._is_poisoned = True
            raise WrongResult("element (0, 0) is NaN")
        if mishap(point) == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if mishap(point) == "interrupt":
            os.kill(multiprocessing.parent_process().pid, signal.SIGINT)
        if mishap(point) in ("hang", "interrupt"):
            time.sleep(600)
        with (FOLDER / "timed.log").open("a") as log:
            print(point, file=log)
        return Figures(1e-4 * point.config.stages, 2 / point.config.stages, 1e-7)

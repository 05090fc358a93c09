"""A sweep's tasks with no compiler and no GPU. $MISHAPS says what goes wrong for which config."""

import json
import os
import signal
import time

from gemm_suite.measuring.check import WrongResult
from gemm_suite.tuning.tasks import Figures, Fits


def mishap(point):
    return json.loads(os.environ.get("MISHAPS", "{}")).get(str(point))


class Compiler:
    def __init__(self, problem, architecture):
        pass

    def __call__(self, point):
        return "breaks a rule" if mishap(point) == "refused" else Fits(6 // point.config.stages)


class Timer:
    def __init__(self, shape, pairs=3):
        if "NO_MEMORY" in os.environ:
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
            os.kill(os.getppid(), signal.SIGINT)
        if mishap(point) in ("hang", "interrupt"):
            time.sleep(600)
        with open(os.environ["TIMED_LOG"], "a") as log:  # noqa: PTH123
            print(point, file=log)
        return Figures(1e-4 * point.config.stages, 2 / point.config.stages, 1e-7)

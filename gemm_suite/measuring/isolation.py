"""Work in other processes, which may crash or hang. After a fault, CUDA needs a new process."""

import multiprocessing
import os
import signal
import textwrap
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_WHY_LETTERS = 400


@dataclass(frozen=True)
class Failure:
    why: str
    is_timeout: bool = False


class CannotStart(RuntimeError):
    """A process failed before it got an item, so no item is to blame."""


def process_context() -> Any:
    """Its processes are forks of one that has imported torch and never touched the GPU."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["gemm_suite.tuning.tasks"])
    return context


def run_isolated(
    make_task: Callable[[], Callable[[Item], Result]],
    waiting: deque[Item],
    processes: int,
    seconds_each: float,
) -> Generator[tuple[Item, Result | Failure], None, None]:
    """Each process makes its task once. The caller may add to `waiting`."""
    from pebble import ProcessPool  # here, so that the other commands work without it

    while waiting:
        pool = ProcessPool(
            min(processes, len(waiting)),
            initializer=_start,
            initargs=[make_task],
            context=process_context(),
        )
        running: dict[Future[Any], Item] = {}
        is_sound = True  # a failure may have spoiled its process, so the rest get a new pool
        try:
            while running or (waiting and is_sound):
                while waiting and is_sound and len(running) < processes:
                    item = waiting.popleft()
                    running[pool.schedule(_serve, [item], timeout=seconds_each)] = item
                # It wakes each second, because one of the pool's threads may get the user's Ctrl-C.
                for future in wait(running, 1, FIRST_COMPLETED).done:
                    answer = _answer(future, seconds_each)
                    is_sound &= not isinstance(answer, Failure)
                    yield running.pop(future), answer
        finally:
            pool.stop()
            pool.join()


def _answer(future: Future[Any], seconds: float) -> Any:
    from pebble import ProcessExpired

    try:
        return future.result()
    except TimeoutError:
        return Failure(f"did not finish in {seconds:g} s", is_timeout=True)
    except ProcessExpired as error:
        cause = f" ({signal.strsignal(-error.exitcode)})" if error.exitcode < 0 else ""
        return Failure(f"its process ended with code {error.exitcode}{cause}")
    except BrokenExecutor as error:
        raise CannotStart(str(error)) from error


_task: Any = None


def _start(make_task: Callable[[], object]) -> None:
    global _task
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _task = _attempt(make_task)


def _serve(item: object) -> object:
    if isinstance(_task, Failure):
        raise CannotStart(_task.why)
    return _attempt(_task, item)


def _attempt(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except Exception as error:
        return Failure(textwrap.shorten(f"{type(error).__name__}: {error}", _WHY_LETTERS))


def _end_with_parent() -> None:
    """Or a hung kernel would keep the GPU after the command was killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)

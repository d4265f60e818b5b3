"""Spread the items of one job over its cores."""

from collections.abc import Callable, Iterator
from typing import Any
lazy import multiprocessing
lazy from concurrent.futures import ProcessPoolExecutor

_task: Callable[[int], Any]


def in_parallel[T](task: Callable[[int], T], count: int, workers: int) -> Iterator[T]:
    """task(0), task(1), ... in order. Workers are forked, so they import nothing again and `task`
    may be a closure. Call this before the job starts any thread, or macOS may hang."""
    if min(count, workers) < 2:
        yield from map(task, range(count))
        return

    global _task
    _task = task
    with ProcessPoolExecutor(min(count, workers), multiprocessing.get_context("fork")) as pool:
        yield from pool.map(_call, range(count))


def _call(position: int) -> Any:
    return _task(position)

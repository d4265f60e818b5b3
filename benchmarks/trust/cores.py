"""Spreading a study over the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Item, Result = TypeVar("Item"), TypeVar("Result")


def on_cores(work: Callable[[Item], Result], items: Iterable[Item], cores: int) -> Iterator[Result]:
    with ProcessPoolExecutor(cores) as pool:
        yield from pool.map(work, items)

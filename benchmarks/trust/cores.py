"""Spreading a study over the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor


def on_cores[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], cores: int
) -> Iterator[Result]:
    with ProcessPoolExecutor(cores) as pool:
        yield from pool.map(work, items)

"""What one stage hands to the next: a pickle, with its largest arrays in files beside it.

Those are mapped, not read, so a stage holds in memory only the parts that it uses.
"""

import mmap
import pickle
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

MAPPED_BYTES = 20_000_000


def _beside(path: Path) -> Iterator[Path]:
    return (path.with_suffix(f".{number}.array") for number in count())


def store(content: Any, path: Path) -> None:
    places = _beside(path)

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        is_small = buffer.raw().nbytes < MAPPED_BYTES
        if not is_small:
            next(places).write_bytes(buffer.raw())
        return is_small

    with path.open("wb") as file:
        pickle.dump(content, file, protocol=5, buffer_callback=stays_inside)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file, buffers=map(_mapped, _beside(path)))

"""Where the shared cache is, and how runs take turns in it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    chosen = os.environ.get("PARTIALPOOL_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("partialpool")


@contextmanager
def exclusive(entry: Path) -> Iterator[None]:
    """Hold the lock on one entry. The system releases it when its holder is killed."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(entry.with_name(f"{entry.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("waiting for another run that is making %s", entry)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

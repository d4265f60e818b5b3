"""Digests of files' contents. The Snakefile imports this, so it imports nothing heavy."""

import hashlib
from functools import cache
from pathlib import Path


def content_digest(path: Path) -> str | None:
    """The SHA-256 of a file, or of a folder's names and files. None if unreadable."""
    try:
        if path.is_dir():
            files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
            listing = [(file.relative_to(path).as_posix(), content_digest(file)) for file in files]
            return hashlib.sha256(repr(listing).encode()).hexdigest()
        status = path.stat()
        # Unlike the modification time, the change time cannot be set back.
        return _file_digest(path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError:
        return None


@cache
def _file_digest(path: Path, *_state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

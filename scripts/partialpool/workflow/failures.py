"""Words for an error that no check of the user's input foresaw."""

import errno
import os
import shutil
import tempfile
import textwrap
from pathlib import Path

from partialpool.errors import UserError

LOW_DISK_BYTES = 100_000_000  # a failed step has freed its scratch files by the time we look


def unexpected(error: Exception, log: Path) -> UserError:
    """The error's own text may quote a row or a path, so pages get only its kind."""
    kind, gist = type(error).__name__, textwrap.shorten(str(error), 200, placeholder=" ...")
    return UserError(
        f"An unexpected {kind} ({gist}). The details are in {log}.",
        f"An unexpected {kind}. The details are in logs/{log.name}.",
    )


def shortage(error: Exception, folder: Path) -> str | None:
    """What to say if the machine has run out of something, which is no fault of the fit."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Free some, or use fewer --cores, and run again."
    if isinstance(error, UserError):
        return None
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES):
        return f"{error.strerror}: {error.filename}. Make its folder writable, and run again."
    # HDF5 and XlsxWriter quote the system's words in errors of their own, and CmdStan does not.
    cure = "Make room and run again: finished steps are kept."
    for words in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        if words in str(error):
            return f"The disk is full or over its quota ({words}). {cure}"
    for place in (folder, Path(tempfile.gettempdir())):
        if shutil.disk_usage(place).free < LOW_DISK_BYTES:
            return f"The disk is full at {place}. {cure}"
    return None

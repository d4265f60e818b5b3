"""Run one stage as a job: with a log, progress, whole outputs or none, and no traceback."""

import errno
import gc
import logging
import os
import shutil
import sys
import tempfile
import textwrap
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from partialpool.errors import UserError
from partialpool.workflow.staleness import remove, remove_downstream

PROGRESS_SECONDS = 10
LOW_DISK_BYTES = 100_000_000  # a failed step has freed its scratch files by the time we look


@dataclass
class Job:
    input: dict[str, Any]  # by name: a Path, or a list of them
    output: dict[str, Path]  # by name: where to write; moved into place once all are whole
    settings: dict[str, Any]
    threads: int
    log: Path
    workflow: Path  # holds the Snakefile and stan/
    progress: str = ""  # shown while the job runs

    @property
    def rule(self) -> str:
        return self.log.stem

    @property
    def folder(self) -> Path:
        """results/<analysis>"""
        return self.log.parent.parent


def run(stage: Callable[[Job], None], snakemake: Any) -> None:
    targets = {name: Path(path) for name, path in snakemake.output.items()}
    job = Job(
        input={
            name: Path(paths) if isinstance(paths, str) else list(map(Path, paths))
            for name, paths in snakemake.input.items()
        },
        output={name: path.with_name(f".partial.{path.name}") for name, path in targets.items()},
        settings=snakemake.params.get("settings") or {},
        threads=snakemake.threads,
        log=Path(snakemake.log[0]),
        workflow=Path(snakemake.scriptdir).parent,
    )
    analysis = snakemake.wildcards.get("analysis")
    title = (
        f"{analysis}: {job.rule}" if analysis else " ".join([snakemake.rule, *snakemake.wildcards])
    )
    console = os.fdopen(os.dup(sys.stderr.fileno()), "w", buffering=1, errors="backslashreplace")
    try:
        if analysis:
            remove_downstream(job.folder, job.rule)
        _redirect_output(job.log, console, title)
        threading.Thread(target=_show_progress, args=(job, console, title), daemon=True).start()
        remove(*job.output.values())
        started = time.monotonic()
        stage(job)
        print(f"Finished in {time.monotonic() - started:.1f} s.", flush=True)
        for name, target in targets.items():
            remove(target)
            job.output[name].replace(target)
        gc.freeze()  # or Python would search every module for garbage as it exits
    except Exception as error:
        message = shortage(error, job.log.parent) or explanation(error, job)
        remove(*job.output.values())
        print(f"{title}: {message}", file=console)
        if not shortage(error, job.log.parent):
            print(message if isinstance(error, UserError) else traceback.format_exc(), flush=True)
        os._exit(1)  # a full disk would fail the log's last flush as well


def explanation(error: Exception, job: Job) -> str:
    if isinstance(error, UserError):
        return str(error)
    gist = textwrap.shorten(str(error), 200, placeholder=" ...")
    return f"An unexpected {type(error).__name__} ({gist}). The details are in {job.log}."


def shortage(error: Exception, folder: Path) -> str | None:
    """What to say if the machine has run out of something, which is no fault of the fit."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Free some, or use fewer --cores, and run again."
    if isinstance(error, UserError):
        return None
    # HDF5 and XlsxWriter quote the system's words in errors of their own, and CmdStan does not.
    cure = "Make room and run again: finished steps are kept."
    for words in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        if words in str(error):
            return f"The disk is full or over its quota ({words}). {cure}"
    for place in (folder, Path(tempfile.gettempdir())):
        if shutil.disk_usage(place).free < LOW_DISK_BYTES:
            return f"The disk is full at {place}. {cure}"
    return None


def _redirect_output(log: Path, console: TextIO, title: str) -> None:
    """Everything goes to the log, and the library's own messages to the console as well."""
    with log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    library = logging.getLogger("partialpool")
    library.setLevel(logging.INFO)
    library.propagate = False
    for stream in (console, sys.stderr):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter(f"{title}: %(message)s"))
        library.addHandler(handler)


def _show_progress(job: Job, console: TextIO, title: str) -> None:
    started = time.monotonic()
    while True:
        elapsed = time.monotonic() - started
        time.sleep(max(PROGRESS_SECONDS, elapsed / 10))
        line = f"{title}: {job.progress or 'still running'}, {time.monotonic() - started:.0f} s\n"
        os.write(console.fileno(), line.encode())  # takes no lock that a forked worker could keep

"""The life of a job in its own process: clear what it outdates, do the work, and commit it."""

import logging
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from partialpool.digests import content_digest
from partialpool.errors import UserError
from partialpool.workflow import previous
from partialpool.workflow.failures import shortage, unexpected
from partialpool.workflow.index import remove_index
from partialpool.workflow.job import Job, Refusal
from partialpool.workflow.ledger import Entry, Ledger
from partialpool.workflow.stamps import Stamp, stamp_ids, write_stamp
from partialpool.workflow.steps import module_of
from partialpool.workflow.upgrade import adopt

# Takes a kind and a text. A job ends with one of "done", "refused", "failed" and "interrupted",
# after any number of "progress" and "say".
Tell = Callable[[str, str], None]


def run(job: Job, tell: Tell) -> None:
    """Never raises. The process must end afterwards, since its output has been redirected."""
    try:
        _redirect_output(job, tell)
        with tempfile.TemporaryDirectory(prefix="partialpool-") as scratch:
            _stop_at_once_on_signals(job, scratch, tell)
            tempfile.tempdir, job.show = scratch, lambda text: tell("progress", text)
            try:
                _work(job)
            finally:
                tempfile.tempdir = None
    except Exception as error:
        message = shortage(error, job.log.parent) or str(
            error if isinstance(error, UserError) else unexpected(error, job.log)
        )
        shutil.rmtree(job.staged, ignore_errors=True)
        with suppress(OSError):  # the disk may be full
            if not isinstance(error, UserError):
                traceback.print_exc()
            print(message, flush=True)
        tell("refused" if isinstance(error, Refusal) else "failed", message)
    else:
        tell("done", "")


def _work(job: Job) -> None:
    started, ledger = time.monotonic(), Ledger(job.folder, job.user_files)
    with ledger.held():
        _clear(job, ledger)
    inputs = stamp_ids(job.folder, job.needs)
    getattr(import_module(module_of(job.step)), job.step)(job)
    with ledger.held():
        _deliver(job, ledger)
        previous.discard_if_superseded(ledger)
    stored = [f"work/{job.work_name}/{path.name}" for path in job.work.iterdir()]
    files = [*ledger.entries[job.work_name].files, *stored]
    write_stamp(job.folder, job.work_name, Stamp(job.digest, inputs, files, job.facts, job.repeat))
    print(f"Finished in {time.monotonic() - started:.2f} s.", flush=True)


def _clear(job: Job, ledger: Ledger) -> None:
    """Snakemake removes only the outputs of the job that it starts. If the run then stopped,
    everything further down would stay and look current."""
    adopt(ledger)
    steps = ledger.outdated_by(job.work_name)
    doomed = ledger.removable(steps)
    ledger.require_ours(doomed)
    previous.set_aside(ledger, doomed)
    if "report.html" in doomed:
        remove_index(job.folder.parent)
    ledger.retire(steps)
    job.staged.mkdir(parents=True)


def _deliver(job: Job, ledger: Ledger) -> None:
    staged = [path for path in sorted(job.staged.rglob("*")) if path.is_file()]
    files = {path.relative_to(job.staged).as_posix(): content_digest(path) for path in staged}
    ledger.require_ours(files)
    ledger.record(job.work_name, Entry(job.needs, files, job.origin, job.has_failures))
    for folder in (path for path in job.staged.rglob("*") if path.is_dir()):
        (job.folder / folder.relative_to(job.staged)).mkdir(parents=True, exist_ok=True)
    for path, name in zip(staged, files, strict=True):
        shutil.move(path, job.folder / name)
    shutil.rmtree(job.staged)


def _redirect_output(job: Job, tell: Tell) -> None:
    """Everything goes to the log, and the library's own messages to the console as well."""

    class ToConsole(logging.StreamHandler[Any]):
        def emit(self, record: logging.LogRecord) -> None:
            super().emit(record)
            tell("say", record.getMessage())

    with job.log.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    library = logging.getLogger("partialpool")
    library.setLevel(logging.INFO)
    library.addHandler(ToConsole())


def _stop_at_once_on_signals(job: Job, scratch: str, tell: Tell) -> None:
    """An exception would unwind through code whose own children are dying too, and come out as
    some other error, to be reported as a failed fit."""

    def stop(number: int, _: object) -> None:
        for folder in (scratch, job.staged):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            tell("interrupted", "It was interrupted. Run again: finished steps are kept.")
        os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)

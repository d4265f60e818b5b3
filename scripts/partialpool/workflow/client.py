"""Snakemake's side of the server that runs jobs. The launcher imports this, so it is light."""

import atexit
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from multiprocessing import Pipe
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from partialpool.workflow.job import Job

# Threaded BLAS sums in an order that depends on the cores, and so would the tables' last digits.
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "GOTO", "NUMEXPR")}
ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
# A job is a new process, and the system must clear each page of memory that it asks for. So glibc
# keeps freed arrays for reuse from the start, at the limits that it would reach by itself in a long
# run, and Arrow shares that memory and claims no pool of its own.
_REUSED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# Ctrl-C is for the jobs. Python's -P keeps a file in the working directory from being imported.
_START = (
    "import gc, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); gc.disable(); "
    "from partialpool.workflow.server import serve; serve(int(sys.argv[1]))"
)
_DIED = "Its process died, as when the system runs out of memory. Try fewer --cores."


def _launch() -> tuple[subprocess.Popen[bytes], socket.socket]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(theirs.fileno())],
            env=_REUSED_MEMORY | os.environ | ONE_THREAD,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    return process, ours


class Server:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: socket.socket | None = None
        self._has_had_jobs = False

    def start(self) -> socket.socket:
        """Unless it is running."""
        with self._lock:
            if self._requests is None:
                process, self._requests = _launch()
                atexit.register(self._stop, process, self._requests)
            return self._requests

    def _stop(self, process: subprocess.Popen[bytes], requests: socket.socket) -> None:
        requests.close()
        if not self._has_had_jobs:
            process.kill()  # it may be in the middle of a long import
        process.wait()

    def run(self, job: Job, modules: list[str]) -> Iterator[tuple[str, str]]:
        """The job's messages, as `running.Tell` describes them, up to the one that ends it."""
        self._has_had_jobs = True
        ours, theirs = Pipe()
        with ours:
            try:
                with theirs:
                    socket.send_fds(self.start(), [b"!"], [theirs.fileno()])
                ours.send((modules, Path.cwd()))
                ours.send(job)
                while (message := ours.recv())[0] in ("progress", "say"):
                    yield message
            except EOFError, OSError:
                message = "failed", _DIED
        yield message


SERVER = Server()

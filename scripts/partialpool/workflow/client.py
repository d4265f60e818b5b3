"""Snakemake's side of the server that runs jobs. The launcher imports this, so it is light."""

import atexit
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from partialpool.workflow.job import Job

# Threaded BLAS sums in an order that depends on the cores, and so would the tables' last digits.
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "GOTO", "NUMEXPR")}
ONE_THREAD["VECLIB_MAXIMUM_THREADS"] = "1"
# Ctrl-C is for the jobs. Python's -P keeps a file in the working directory from being imported.
_START = (
    "import gc, signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); gc.disable(); "
    "from partialpool.workflow.server import serve; serve(int(sys.argv[1]))"
)
_HANDED_ON = "_PARTIALPOOL_SERVER"  # its process id and socket, from the launcher to Snakemake
_DIED = "Its process died, as when the system runs out of memory. Try fewer --cores."


def _launch() -> tuple[int, int]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(theirs.fileno())],
            env=os.environ | ONE_THREAD,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    return process.pid, ours.detach()


def launch_ahead() -> None:
    """Before this process becomes Snakemake, so that the two make their imports side by side."""
    process, requests = _launch()
    os.set_inheritable(requests, True)
    os.environ[_HANDED_ON] = f"{process} {requests}"


class Server:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._handed_on = [int(number) for number in os.environ.pop(_HANDED_ON, "").split()]
        self._requests: socket.socket | None = None

    def start(self) -> socket.socket:
        """Unless it is running."""
        with self._lock:
            if self._requests is None:
                process, descriptor = self._handed_on or _launch()
                self._requests = socket.socket(fileno=descriptor)
                atexit.register(_stop, process, self._requests)
            return self._requests

    def run(self, job: "Job", modules: list[str]) -> Iterator[tuple[str, str]]:
        """The job's messages, as `running.Tell` describes them, up to the one that ends it."""
        ours, theirs = Pipe()
        with ours:
            try:
                with theirs:
                    socket.send_fds(self.start(), [b"!"], [theirs.fileno()])
                ours.send((modules, Path.cwd()))
                ours.send(job)
                while (message := ours.recv())[0] in ("progress", "say"):
                    yield message
            except (EOFError, OSError):
                message = "failed", _DIED
        yield message


def _stop(process: int, requests: socket.socket) -> None:
    requests.close()
    with suppress(ChildProcessError):  # it has gone already
        os.waitpid(process, 0)

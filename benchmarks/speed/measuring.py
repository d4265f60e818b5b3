"""Time, memory and effective draws, measured in the same way for every side."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from arviz_stats.base import array_stats

from benchmarks.peers import CORES
from partialpool.arrays import Floats

WATCHED_GROUPS = 200  # the ESS of every one of 10,000 groups would take longer than the fits
PARTIALPOOL = [str(Path(sys.executable).with_name("partialpool")), "run", f"--cores={CORES}"]


@dataclass
class Usage:
    seconds: float = 0.0
    megabytes: float = 0.0  # the peak of all processes' resident memory together


@contextmanager
def measured(count_self: bool = True) -> Iterator[Usage]:
    usage, finished, root = Usage(), threading.Event(), psutil.Process()

    def watch() -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                processes = root.children(recursive=True) + [root] * count_self
                total = sum(process.memory_info().rss for process in processes)
                usage.megabytes = max(usage.megabytes, total / 1e6)
            if finished.wait(0.2):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - started
        finished.set()
        watcher.join()


def run_command(
    command: list[str], folder: Path, limit: float | None = None, check: bool = True
) -> Usage:
    """Raises TimeoutError past the limit, once the command and its children are stopped."""
    with (folder / "output.txt").open("w") as output, measured(count_self=False) as usage:
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, start_new_session=True
        )
        try:
            process.wait(limit)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise TimeoutError from None
    if check and process.returncode:
        raise RuntimeError((folder / "output.txt").read_text()[-3000:])
    return usage


def least_ess(*draws: Floats) -> float:
    """The smallest bulk ESS, from arrays of shape (quantities, chains, draws)."""
    return min(float(array_stats.ess(part, method="bulk").min()) for part in draws)

"""partialpool against its peers. See docs/performance.md."""

import os

from benchmarks.peers import CORES
from partialpool.workflow.client import ONE_THREAD

os.environ |= ONE_THREAD  # as in the workflow, for every side


def use_two_cores() -> None:
    if hasattr(os, "sched_setaffinity"):  # Bambi would take every core
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])

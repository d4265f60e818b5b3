"""partialpool against its peers. See docs/performance.md."""

import os

from partialpool.workflow.client import ONE_THREAD

os.environ |= ONE_THREAD  # as in the workflow, for every side

CORES = 2
CHAINS = 4


def use_two_cores() -> None:
    if hasattr(os, "sched_setaffinity"):  # Bambi would take every core
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])

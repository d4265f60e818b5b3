"""Everything that reaches past Snakemake's documented interface, so that an upgrade has one file
to check. pyproject.toml bounds Snakemake's version for its sake."""

import logging
import shlex
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from snakemake.executors.local import Executor
from snakemake.io import flag, is_flagged
from snakemake.jobs import Job
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake_interface_executor_plugins.executors.real import RealExecutor

Workflow = Any
_SPARED = "partialpool_spared"


def force(workflow: Workflow, output: str) -> None:
    """Have the job that makes this file run, as --forcerun would, if the targets need that job."""
    workflow.dag.forcefiles.add(output)


def will_run_jobs(workflow: Workflow) -> bool:
    """False for a dry run, and for commands such as --dag and --summary."""
    return workflow.executor_plugin is not None and not (workflow.dryrun or workflow.touch)


def local_cores(workflow: Workflow) -> int | None:
    """What --cores gave, unless this is one job on a cluster."""
    return None if workflow.remote_exec else workflow.resource_settings.cores


def run_in_process(namespace: dict[str, Any]) -> None:
    """Run the bodies of the rules whose globals these are as --force-use-threads would.

    Otherwise each would start another whole Snakemake. The flag itself would also change the rules
    of a workflow that uses this one as a module, and is not in the profiles that users have copied.
    """
    usual = Executor.run_single_job

    def run_single_job(executor: Any, job: Any) -> Any:
        asked = executor.use_threads
        executor.use_threads = asked or getattr(job.rule.run_func, "__globals__", None) is namespace
        try:
            return usual(executor, job)
        finally:
            executor.use_threads = asked

    Executor.run_single_job = run_single_job


def spared(output: str) -> Any:
    """An output that Snakemake must never delete, since a user's file may be in its place."""
    return flag(output, _SPARED)


def honour_spared() -> None:
    """Snakemake deletes a job's outputs before it starts and after it fails. Its own `update` flag
    is no protection: on a cluster a failed job's backup is put back, and then deleted."""
    before, after = Job.remove_existing_output, Job.cleanup

    async def remove_existing_output(job: Any) -> None:
        if not any(is_flagged(file, _SPARED) for file in job.output):
            await before(job)
            return
        for file in (file for file in (*job.output, *job.log) if not is_flagged(file, _SPARED)):
            Path(file).unlink(missing_ok=True)

    async def cleanup(job: Any, skip_outputs: Iterable[str]) -> None:
        await after(job, [*skip_outputs, *(f for f in job.output if is_flagged(f, _SPARED))])

    Job.remove_existing_output, Job.cleanup = remove_existing_output, cleanup


def quote_python() -> None:
    """Snakemake pastes Python's path unquoted into a cluster's job scripts, where a space would
    break it. `sys.executable` itself must stay a path, for all else that uses it."""
    usual, python = RealExecutor.format_job_exec, sys.executable

    def format_job_exec(executor: Any, job: Any) -> str:
        command: str = usual(executor, job)
        return command.replace(f"{python} -m snakemake", f"{shlex.quote(python)} -m snakemake")

    if " " in python:
        RealExecutor.format_job_exec = format_job_exec


def exit_promptly() -> None:
    """The scheduler sets a timer of a second after each job, and Python would wait for the last."""

    def wake_later(scheduler: Any, delay: float) -> None:
        timer = threading.Timer(delay, scheduler._open_jobs.release)
        timer.daemon = True
        timer.start()

    JobScheduler._schedule_reevalutation = wake_later


def filter_console(keep: Callable[[logging.LogRecord], bool]) -> None:
    """`keep` sees each of Snakemake's messages first. Its log file and any logger plugin still get
    them all."""
    for handler in logging.getLogger("snakemake.logging").handlers:
        if handler.name == "DefaultStreamHandler":
            handler.filters.insert(0, keep)

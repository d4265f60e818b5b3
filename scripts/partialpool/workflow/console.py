"""What a run shows: a line of progress on a terminal, a line for each analysis elsewhere, and the
verdicts. Snakemake's own account of each job goes only to its log."""

import atexit
import logging
import shutil
import sys
import textwrap
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from partialpool.errors import UserError
from partialpool.progress import Progress, printable
from partialpool.workflow.closing import closing_lines, has_failures
from partialpool.workflow.index import INDEX, write_index
from partialpool.workflow.job import Job
from partialpool.workflow.outcomes import failure_lines, first_few, read_outcomes
from partialpool.workflow.planning.plan import Plan

_SIGN_OF_LIFE = 30  # seconds between lines of progress where there is no terminal, at first
_SAID_OTHERWISE = (
    "StepFailed",
    "Exiting because a job execution failed",
    "At least one job did not complete",
)


class StepFailed(Exception):
    """Raised in a rule, to fail its job."""


class Console(logging.Handler):
    """Also the handler of what the library logs in Snakemake's own process."""

    def __init__(self, plan: Plan, workflow: Any, has_closing_lines: bool) -> None:
        super().__init__()
        self._plan, self._workflow = plan, workflow
        self._has_closing_lines = has_closing_lines
        self._is_active = False  # until Snakemake starts to execute, it speaks for itself
        self._progress: Progress | None = None
        self._started = time.monotonic()
        self._steps = 0, 0  # done, and in all
        self._running: dict[int, tuple[str | None, str, str]] = {}  # analysis, step and log
        self._details: dict[str, str] = {}  # by log: how far its job is
        self._errors: dict[str | None, dict[str, str]] = defaultdict(dict)  # by analysis and log
        self._said = list(_SAID_OTHERWISE)  # a cluster repeats its warnings for every job
        library = logging.getLogger("partialpool")
        library.handlers, library.propagate = [self], False
        library.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self.say(record.getMessage())

    def say(self, line: str) -> None:
        if progress := self._progress:
            progress.say(line)
        else:
            print(printable(line), file=sys.stderr, flush=True)

    def hear(self, job: Job, kind: str, text: str) -> None:
        """A message from a job that runs on this machine."""
        if kind == "progress":
            self._details[str(job.log)] = text
            self._show()
        elif kind == "say" and not job.analysis.by:
            self.say(f"{job.name}: {text}")
        elif kind == "done" and not self._has_closing_lines:
            outcomes = read_outcomes(job.folder, [job.work_name])
            notes = [own.labelled(note) for own in outcomes for note in own.notes]
            for line in [*first_few(notes), *failure_lines(outcomes)]:
                self.say(f"{job.name}: {line}")
        elif kind in ("failed", "interrupted", "refused"):
            self.stop(job.name, "" if kind == "refused" else text, str(job.log))

    def stop(self, analysis: str | None, text: str, log: str = "") -> None:
        """Keep a job's error for the closing lines."""
        self._errors[analysis][log] = text

    def follow(self, record: logging.LogRecord) -> bool:
        """Take in one of Snakemake's messages, and say whether it should be shown as well."""
        event, fields = str(getattr(record, "event", "")), vars(record)
        if event == "workflow_started":
            self._is_active = True
        if not self._is_active:
            return True
        text = record.getMessage()
        if event == "run_info" and not self._steps[1]:
            self._begin(fields["stats"]["total"])
        elif event == "progress":
            self._steps = fields["done"], fields["total"]
        elif event == "job_info":
            wildcards = fields["wildcards"]
            step = wildcards.get("step") or fields["rule_name"]
            log = next(iter(fields["log"]), "")
            self._errors[wildcards.get("analysis")].pop(log, None)  # this may be a retry
            self._running[fields["jobid"]] = wildcards.get("analysis"), step, log
        elif event == "job_finished":
            self._end(fields["job_id"], failed=False)
        elif event == "job_error":
            self._end(fields["jobid"], failed=True)
        elif event == "group_error":
            for member in fields["job_error_info"]:
                self._end(member["jobid"], failed=True)
        elif text.startswith("Nothing to be done"):
            self.say("Nothing to be done.")
            self.close_run()
        elif record.levelno >= logging.WARNING and not any(said in text for said in self._said):
            self._said.append(text)
            self.say(text)
        self._show()
        return False

    def _begin(self, total: int) -> None:
        self._steps = 0, total
        if sys.stderr.isatty():
            self._progress = Progress(total)
            atexit.register(self._progress.close)
        else:
            threading.Thread(target=self._give_signs_of_life, daemon=True).start()

    def _end(self, number: int, failed: bool) -> None:
        analysis, step, log = self._running.pop(number, (None, "", ""))
        self._details.pop(log, None)
        if not failed:
            if step == "report" and not self._progress:
                self.say(f"Finished {analysis} after {time.monotonic() - self._started:.0f} s.")
        elif analysis and log not in self._errors[analysis]:  # it ran on another machine
            said = "Snakemake's log names the cluster's log of it."
            with suppress(OSError, IndexError):
                said = f"The last line of {log} is: {Path(log).read_text('utf-8').splitlines()[-1]}"
            self.stop(analysis, f"The job for `{step}` stopped. {said}", log)

    def _status(self) -> str:
        running = list(self._running.values())
        counts = Counter((analysis, step) for analysis, step, _ in running)
        details = {(analysis, step): self._details.get(log) for analysis, step, log in running}
        return ", ".join(
            " ".join(filter(None, job))
            + (f" ({count} jobs)" if count > 1 else f" ({details[job]})" if details[job] else "")
            for job, count in counts.items()
        )

    def _show(self) -> None:
        if progress := self._progress:
            progress.show(self._status(), *self._steps)

    def _give_signs_of_life(self) -> None:
        while True:
            time.sleep(max(_SIGN_OF_LIFE, (time.monotonic() - self._started) / 4))
            (done, total), seconds = self._steps, time.monotonic() - self._started
            self.say(f"{done} of {total} steps after {seconds:.0f} s: {self._status()}")

    def close_run(self) -> bool:
        """Give the verdicts of the analyses that the targets needed. True if no fit has failed."""
        if progress := self._progress:
            self._progress = None
            progress.close()
        plan, dag = self._plan, self._workflow.dag
        jobs, waiting = defaultdict(list), set(dag.needrun_jobs())
        for job in dag.jobs:
            jobs[job.wildcards_dict.get("analysis")].append(job)
        fitting = {"ingest", "split", "sample", "analytic"}
        names = [name for name in plan.analyses if fitting & {job.rule.name for job in jobs[name]}]
        self.say("")
        for name, errors in ({name: self._errors[name] for name in names} | self._errors).items():
            said = list(dict.fromkeys(filter(None, errors.values())))
            if name in names:
                self._print(
                    closing_lines(plan.results / name, waiting.isdisjoint(jobs[name]), said)
                )
            else:
                self._print(f"{name}: {text}" if name else text for text in said)
        index = plan.results / INDEX
        if any(plan.results.glob("*/report.html")):
            # Its rule has not run if a job failed outright, or if the targets left it out.
            with suppress(OSError, UserError):
                if not index.exists():
                    write_index(plan.results, plan.analyses)
                self.say(f"All reports: {index}")
        if any(text for errors in self._errors.values() for text in errors.values()):
            for log in self._workflow.logger_manager.get_logfile():
                self.say(f"Snakemake's log: {Path(log).relative_to(Path.cwd())}")
        return not any(has_failures(plan.results / name) for name in names)

    def _print(self, lines: Iterable[str]) -> None:
        width = min(shutil.get_terminal_size().columns, 100)
        for line in (own for text in lines for own in text.split("\n")):
            if sys.stderr.isatty() and line.startswith(" "):
                line = textwrap.fill(
                    line,
                    width,
                    subsequent_indent="    ",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            self.say(line)

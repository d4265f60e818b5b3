"""The fits of an analysis as they are stored: a file for each part of each, under work/<step>/.

A job holds one fit at a time, however many there are.
"""

import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from partialpool import api
from partialpool.errors import UserError
from partialpool.outcome import Outcome
from partialpool.record import FitRecord
from partialpool.workflow.batches import read_batches
from partialpool.workflow.compiling import compiled
from partialpool.workflow.failures import shortage, unexpected
from partialpool.workflow.job import Job
from partialpool.workflow.outcomes import as_facts, read_outcomes
from partialpool.workflow.storage import load, store
from partialpool.workflow.workers import in_parallel


class Fits:
    """As the steps that a job needs have left them, and the job's own once it has run."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.outcomes = read_outcomes(job.folder, job.needs)
        self._files = {  # a later step's part takes the place of an earlier one's
            path.name: path for name in job.needs for path in (job.folder / "work" / name).iterdir()
        }

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, position: int) -> FitRecord:
        """A fresh record. It reads each part once, and lets them all go with it."""

        @cache
        def part(name: str) -> Any:
            path = self._files.get(f"{position}.{name}")
            return path and load(path)

        outcome = self.outcomes[position]
        return FitRecord(outcome, outcome.seed(self._job.analysis.seed), part)

    def __iter__(self) -> Iterator[FitRecord]:
        return (self[position] for position in range(len(self)))

    def apply(self, work: Callable[[FitRecord], api.Result], workers: int = 1) -> None:
        """Do the job's work on each of its fits that has not failed. An error fails only that."""
        job = self._job
        own = read_batches(job.folder)[int(job.part)].positions if job.part else range(len(self))
        waiting = [position for position in own if not self.outcomes[position].reasons]

        def attempt(number: int) -> Outcome:
            fit = self[waiting[number]]
            return keep(job, waiting[number], fit.outcome.key, attempted(job, partial(work, fit)))

        made = {}
        for number, outcome in enumerate(in_parallel(attempt, len(waiting), workers)):
            position = waiting[number]
            made[position] = outcome
            self.outcomes[position] = self.outcomes[position].followed_by(outcome)
            if waiting[1:]:
                job.show(f"{number + 1} of {len(waiting)} fits")
        self._files |= {path.name: path for path in job.work.iterdir()}
        note_outcomes(job, made)

    def attempt_once(self, work: Callable[[], api.Result]) -> None:
        """Do work that is for the analysis as a whole. An error is noted with its first fit."""
        job = self._job
        outcome = keep(job, 0, self.outcomes[0].key, attempted(job, work))
        self.outcomes[0] = self.outcomes[0].followed_by(outcome)
        note_outcomes(job, {0: outcome})


def context_of(job: Job) -> api.Context:
    program = partial(compiled, own=job.cmdstan, note=job.program)
    return api.Context(job.threads, program, job.data, job.cases)


def keep(job: Job, position: int, key: tuple[str, ...] | None, result: api.Result) -> Outcome:
    """Store what the job made of one fit, and log why it failed if it did."""
    outcome = result.outcome(key, job.step, context_of(job))
    for name, content in result.parts.items():
        store(content, job.work / f"{position}.{name}")
    details: Sequence[str] = [result.error.details] if result.error else []
    for text in filter(None, [*outcome.messages, *details]):
        print(outcome.labelled(text), flush=True)
    return outcome


def attempted(job: Job, work: Callable[[], api.Result]) -> api.Result:
    try:
        return work()
    except Exception as error:
        return failed(job, error)


def failed(job: Job, error: Exception) -> api.Result:
    """An error becomes the fit's failure, unless the machine itself is short of something."""
    if isinstance(error, UserError):
        return api.Result(error=error)
    if shortage(error, job.folder):
        raise error
    traceback.print_exception(error)
    return api.Result(error=unexpected(error, job.log), is_accident=True)


def note_outcomes(job: Job, outcomes: dict[int, Outcome]) -> None:
    job.facts |= as_facts(outcomes)
    job.has_failures = any(outcome.reasons for outcome in outcomes.values())
    job.repeat = any(outcome.is_accident for outcome in outcomes.values())


def passed(fits: Iterable[FitRecord]) -> Iterator[FitRecord]:
    return (fit for fit in fits if not fit.outcome.reasons)

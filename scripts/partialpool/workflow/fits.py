"""An analysis as a set of fits, and a stage as one function applied to each.

A stage's folder holds fits.json and a pickle for each part of each fit, so a worker holds one fit
at a time however many there are.
"""

import hashlib
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partialpool.errors import UserError
from partialpool.workflow.job import Job, explanation, shortage
from partialpool.workflow.outcomes import Outcome, read_outcomes, write_outcomes
from partialpool.workflow.storage import load, store
from partialpool.workflow.workers import in_parallel


@dataclass(frozen=True)
class Fit:
    """One fit, and the parts that the stages in `folders` stored for it."""

    position: int
    outcome: Outcome
    folders: tuple[Path, ...] = ()

    @property
    def value(self) -> str | None:
        return self.outcome.value

    @property
    def failed(self) -> bool:
        return bool(self.outcome.reasons)

    def seed(self, analysis_seed: int) -> int:
        """Depends on this fit's own value, not on which other values the file has."""
        if self.value is None:
            return analysis_seed
        mixed = hashlib.sha256(f"{analysis_seed} {self.value}".encode()).digest()
        return int.from_bytes(mixed[:4]) >> 1

    def file(self, folder: Path, part: str) -> Path:
        return folder / f"{self.position}.{part}.pickle"

    def get(self, part: str) -> Any:
        """The part, read afresh, or None if the fit failed before it was made."""
        for folder in self.folders:
            if (path := self.file(folder, part)).exists():
                return load(path)
        return None


@dataclass(frozen=True)
class Result:
    """What a stage makes of one fit. Reasons fail the fit, but its parts are still stored."""

    parts: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()  # for the run's closing lines
    reasons: Sequence[str] = ()


def read_fits(folders: Iterable[Path]) -> list[Fit]:
    stages = tuple(folders)
    return [Fit(place, outcome, stages) for place, outcome in enumerate(read_outcomes(stages))]


def cores_for_each(job: Job, fits: Sequence[Fit]) -> int:
    """Fits run side by side, so each may use only the threads that this leaves over."""
    return max(1, job.threads // len(fits))


def run_fits(
    job: Job,
    work: Callable[[Fit], Result],
    fits: Sequence[Fit] | None = None,
    *,
    workers: int | None = None,
    failed_too: bool = False,
) -> list[Fit]:
    """Apply `work` to each fit of the input `fits` that has not failed, and store the results in
    the output `work`. An error fails that fit alone."""
    fits = read_fits(job.input["fits"]) if fits is None else fits
    folder = job.output["work"]
    folder.mkdir(parents=True)

    def attempt(position: int) -> Outcome:
        fit = fits[position]
        if fit.failed and not failed_too:
            return fit.outcome
        result = guarded(job, lambda: work(fit))
        for part, content in result.parts.items():
            store(content, fit.file(folder, part))
        failed_in = job.rule if result.reasons else None
        own = Outcome(fit.value, failed_in, tuple(result.reasons), tuple(result.notes))
        return fit.outcome.followed_by(own)

    outcomes = []
    for outcome in in_parallel(attempt, len(fits), workers or job.threads):
        outcomes.append(outcome)
        if len(fits) > 1:
            job.progress = f"{len(outcomes)} of {len(fits)} fits"
    write_outcomes(folder, outcomes)
    return [
        Fit(fit.position, outcome, (folder, *fit.folders))
        for fit, outcome in zip(fits, outcomes, strict=True)
    ]


def guarded(job: Job, work: Callable[[], Result]) -> Result:
    """Turn an error into a failed result, unless the machine itself is short of something."""
    try:
        result = work()
    except UserError as error:
        result = Result(reasons=[str(error)])
    except Exception as error:
        if shortage(error, job.log.parent):
            raise
        traceback.print_exc()
        repeat_next_run(job)
        result = Result(reasons=[explanation(error, job)])
    for reason in result.reasons:
        print(reason, flush=True)
    return result


def repeat_next_run(job: Job) -> None:
    """The failure may have been an accident, so it must not be kept as this step's result."""
    job.log.with_suffix(".crash").touch()


def passed(fits: Iterable[Fit]) -> Iterator[Fit]:
    return (fit for fit in fits if not fit.failed)

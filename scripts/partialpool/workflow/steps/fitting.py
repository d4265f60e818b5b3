"""The rules that take each fit through a step of api.py.

Under `by` the jobs of the rule `batch` do that, and the step's own rule only writes its files.
"""

import json
from functools import partial

from partialpool import api
from partialpool.verdicts import describe_verdicts
from partialpool.workflow.csv_files import write_tables
from partialpool.workflow.fits import Fits, context_of
from partialpool.workflow.job import Job


def _advance(job: Job) -> Fits:
    fits = Fits(job)
    if job.part or not job.analysis.by:
        settings = api.SETTINGS[job.step](job.analysis)
        fits.apply(partial(api.attempt, getattr(api, job.step), settings, context=context_of(job)))
    return fits


def sample(job: Job) -> None:
    fits = _advance(job)
    if not job.part:
        write_tables(job, "stan", fits, lambda fit: fit.sample.tables if fit.sample else None)


def analytic(job: Job) -> None:
    fits = _advance(job)
    if not job.part:
        write_tables(job, "analytic", fits, lambda f: f.solution.tables if f.solution else None)


def verify(job: Job) -> None:
    fits = _advance(job)
    if not job.part:
        content = describe_verdicts(fits, job.analysis.seed, job.analysis.by)
        write_verification(job, "verification.json", content)


def write_verification(job: Job, name: str, content: dict[str, object]) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    job.output(name).write_text(text + "\n", "utf-8")


decide = pooling = findings = _advance

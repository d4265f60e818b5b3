"""Rule ingest: the user's file, as one data set for each fit."""

from dataclasses import astuple

from partialpool import api
from partialpool.workflow.batches import split
from partialpool.workflow.fits import context_of, failed, keep, note_outcomes
from partialpool.workflow.job import Job


def ingest(job: Job) -> None:
    keep_datasets(job, api.ingest(context_of(job), **api.SETTINGS["ingest"](job.analysis)))


def keep_datasets(job: Job, datasets: api.Datasets) -> list[api.Result]:
    try:
        found = dict(datasets)
    except Exception as error:
        found = {(): failed(job, error)}
    outcomes = {}
    for position, (key, result) in enumerate(found.items()):
        outcomes[position] = keep(job, position, key, result)
    note_outcomes(job, outcomes)
    rows = [data.row_count if (data := own.parts.get("data")) else 0 for own in found.values()]
    job.facts["batches"] = list(map(astuple, split(rows)))
    return list(found.values())

"""Rule calibrate_batch: ranks of the truth under both routes."""

from functools import cache

import pandas as pd

from partialpool.engines import build
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.studies.calibration import both_routes, calibrate_once, frozen
from partialpool.workflow.batch import run_batch
from partialpool.workflow.fits import passed, read_fits
from partialpool.workflow.job import Job
from partialpool.workflow.toolchain import compiled_program


def calibrate_batch(job: Job) -> None:
    fits = read_fits(job.input["fits"])
    readable = list(passed(fits))
    if not readable:
        raise UserError(" ".join(fits[0].outcome.reasons))
    routes = both_routes(compiled_program(job).executable(job))

    @cache
    def design(position: int) -> Engine:
        return frozen(build(readable[position].get("data"), job.settings["spec"]))

    def once(number: int) -> pd.DataFrame:
        if len(fits) == 1:
            return calibrate_once(design(0), routes, job.settings["seed"], number)
        # Under `by`, replicates take the values' designs in turn, and pool their ranks.
        try:
            chosen = design(number % len(readable))
        except UserError as error:
            return pd.DataFrame({"route": list(routes), "failure": str(error), "replicate": number})
        return calibrate_once(chosen, routes, job.settings["seed"], number, named=False)

    run_batch(job, once, "calibration")

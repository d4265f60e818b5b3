"""Rule calibrate_batch: ranks of the truth under both routes."""

from functools import cache

import pandas as pd

from partialpool.engines import build
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.studies.calibration import ROUTES, Route, both_routes, calibrate_once, frozen
from partialpool.workflow.fits import Fits, context_of
from partialpool.workflow.job import Job
from partialpool.workflow.steps.replicates import run_replicates


def calibrate_batch(job: Job) -> None:
    fits = Fits(job)
    readable = [position for position, own in enumerate(fits.outcomes) if not own.reasons]
    if not readable:
        raise UserError(" ".join(fits.outcomes[0].messages))

    def routes(engine: Engine) -> dict[str, Route]:
        return both_routes(context_of(job).program(choose_engine(engine.model).program).executable)

    @cache
    def design(position: int) -> Engine:
        return frozen(build(fits[readable[position]].load("data"), job.settings["model"]))

    def once(number: int) -> pd.DataFrame:
        if len(fits) == 1:
            return calibrate_once(design(0), routes(design(0)), job.settings["seed"], number)
        # Under `by`, replicates take the values' designs in turn, and pool their ranks.
        try:
            chosen = design(number % len(readable))
        except UserError as error:
            return pd.DataFrame({"route": list(ROUTES), "failure": str(error), "replicate": number})
        return calibrate_once(chosen, routes(chosen), job.settings["seed"], number, named=False)

    run_replicates(job, once)

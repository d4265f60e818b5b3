"""Rule joint: the textbook Stan program, held to the analytic route."""

from typing import Any

from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.results import Sample
from partialpool.studies.textbook import sample_textbook
from partialpool.workflow.fits import context_of
from partialpool.workflow.job import Job
from partialpool.workflow.steps.crosscheck_fits import crosscheck_fits


def joint(job: Job) -> None:
    cores = 1 if job.analysis.by else job.threads

    def sampler(engine: Engine, seed: int) -> tuple[Sample, str, dict[str, Any]]:
        program = context_of(job).program(f"joint/{choose_engine(engine.model).textbook}")
        drawn = sample_textbook(engine, program.executable, job.settings["sampler"], seed, cores)
        return drawn, program.cmdstan_version, {}

    crosscheck_fits(job, "joint", sampler)

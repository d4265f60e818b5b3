"""Rule joint: the textbook Stan program, held to the analytic route."""

from typing import Any

from partialpool.engines.protocol import Engine
from partialpool.results import Sample
from partialpool.studies.textbook import sample_textbook
from partialpool.workflow.crosscheck_fits import crosscheck_fits
from partialpool.workflow.job import Job
from partialpool.workflow.toolchain import compiled_program


def joint(job: Job) -> None:
    cores = 1 if job.settings["by"] else job.threads

    def sampler(engine: Engine, seed: int) -> tuple[Sample, str, dict[str, Any]]:
        program, asked = compiled_program(job), job.settings["sampler"]
        drawn = sample_textbook(engine, program.executable(job), asked, seed, cores)
        return drawn, program.cmdstan_version, {}

    crosscheck_fits(job, sampler)

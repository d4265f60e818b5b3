"""Rule joint: the textbook Stan program, held to the analytic route."""

from typing import Any

from partialpool.families.protocol import Family
from partialpool.inference.results import Sample
from partialpool.stages.crosscheck_fits import crosscheck_fits
from partialpool.stages.job import Job
from partialpool.stages.toolchain import compiled_program
from partialpool.studies.textbook import sample_textbook


def joint(job: Job) -> None:
    cores = 1 if job.settings["by"] else job.threads

    def sampler(family: Family, seed: int) -> tuple[Sample, str, dict[str, Any]]:
        program, asked = compiled_program(job), job.settings["sampler"]
        drawn = sample_textbook(family, program.executable(job), asked, seed, cores)
        return drawn, program.cmdstan_version, {}

    crosscheck_fits(job, sampler)

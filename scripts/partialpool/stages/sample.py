"""Rule sample: the Stan route."""

from partialpool.inference.sampling import sample as run_sampler
from partialpool.stages.csv_files import combined_tables, write_tables
from partialpool.stages.fits import Fit, Result, cores_for_each, read_fits, run_fits
from partialpool.stages.job import Job
from partialpool.stages.model import proper_family
from partialpool.stages.toolchain import compiled_program


def sample(job: Job) -> None:
    settings = job.settings
    fits = read_fits(job.input["fits"])
    cores = cores_for_each(job, fits)

    def work(fit: Fit) -> Result:
        family = proper_family(fit, settings["spec"])
        program = compiled_program(job)
        seed = fit.seed(settings["seed"])
        drawn = run_sampler(family, program.executable(job), settings["sampler"], seed, cores)
        how = {"settings": drawn.settings, "seed": seed, "cmdstan": program.cmdstan_version}
        return Result({"sample": drawn, "stan_tables": drawn.tables, "sampling": how}, drawn.notes)

    fits = run_fits(job, work, fits)
    write_tables(combined_tables(fits, "stan_tables", settings["by"]), job.output)
